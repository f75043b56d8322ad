import fc from 'fast-check';
import { expect, test } from 'vitest';
import { openEnvelope } from './protobuf.ts';
import { kindSchema } from './schema.ts';

function varint(value) {
  const rest = BigInt.asUintN(64, BigInt(value));
  return rest < 128n ? [Number(rest)] : [Number(rest & 127n) | 128, ...varint(rest >> 7n)];
}
const integer = (number, value) => Buffer.from([...varint(number * 8), ...varint(value)]);
function bytes(number, ...parts) {
  const content = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(content.length)]), content]);
}
const envelope = (kind, ...fields) =>
  Buffer.concat([Buffer.from('k8s\0'), bytes(1, bytes(1, 'v1'), bytes(2, kind)), bytes(2, ...fields)]);
const decode = (kind, body) => openEnvelope(body).decode(kindSchema({ apiVersion: 'v1', kind }));

const probe = bytes(10, bytes(1, bytes(3, bytes(1, integer(1, 1), bytes(3, 'http')))));
const metadata = bytes(
  1,
  bytes(1, 'web'),
  bytes(8, integer(1, 86_400)),
  bytes(11, bytes(1, '__proto__'), bytes(2, 'é')),
);
const pod = envelope(
  'Pod',
  metadata,
  bytes(2, bytes(2, bytes(1, 'main'), probe), integer(5, 2n ** 62n + 1n), integer(25, -7)),
);

test('inline structs, wrapped values, maps and every integer come out in their JSON form', () => {
  const object = decode('Pod', pod);
  expect(JSON.stringify(object.metadata)).toBe(
    '{"name":"web","creationTimestamp":"1970-01-02T00:00:00Z","labels":{"__proto__":"é"}}',
  );
  expect(object.spec).toEqual({
    containers: [{ name: 'main', livenessProbe: { tcpSocket: { port: 'http' } } }],
    activeDeadlineSeconds: 2n ** 62n + 1n,
    priority: -7,
  });
});

test('a damaged body is decoded or refused, and a cut one is refused', () => {
  expect(() => decode('Pod', pod.subarray(0, -3))).toThrow('unexpected end');
  fc.assert(
    fc.property(fc.nat(pod.length - 1), fc.nat(255), (at, value) => {
      try {
        expect(decode('Pod', Buffer.from(pod).fill(value, at, at + 1))).toHaveProperty('kind');
      } catch (error) {
        expect(error.name).toMatch(/^(Range)?Error$/);
      }
    }),
    { seed: 1, numRuns: 2000 },
  );
});
