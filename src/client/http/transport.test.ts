import type { ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { serveOnLoopback } from '../../../test/support/faulty-proxy.ts';
import { type Client, ConfigMap, type ConnectOptions } from '../index.ts';

type Answer = number | ((response: ServerResponse) => unknown);
const cut: Answer = (response) => response.destroy();
const never: Answer = () => {};

/** A server that gives these answers in turn, and then succeeds. `times` has when each request came. */
async function scripted(answers: Answer[], options?: ConnectOptions) {
  const times: number[] = [];
  const { connect } = await serveOnLoopback((_, response) => {
    const answer = answers[times.push(performance.now()) - 1] ?? 200;
    if (typeof answer === 'number') response.writeHead(answer).end('{}');
    else answer(response);
  });
  return { client: await connect(options), times };
}

const read = (client: Client, signal?: AbortSignal) => client.get(ConfigMap, 'a', { signal });
const write = (client: Client) => client.create(ConfigMap.of({ metadata: { name: 'a' } }));
const evict = (client: Client) => client.evict('a');

test.for([
  ['a read is repeated after a cut and a 503', read, [cut, 503], 3, 'done'],
  ['a read is repeated no more than `retries` times', read, [500, 500, 500], 3, 'InternalError'],
  ['a refusal is not repeated', read, [403], 1, 'Forbidden'],
  ['a write is repeated after a 429', write, [429], 2, 'done'],
  ['a write is not repeated after a 500', write, [500], 1, 'InternalError'],
  ['a write is not repeated after a cut', write, [cut], 1, 'Unreachable'],
  ["an eviction's 429 is an answer", evict, [429], 1, 'TooManyRequests'],
] as const)('%s', async ([, call, answers, count, outcome]) => {
  const { client, times } = await scripted([...answers], { retries: 2 });
  expect(
    await call(client).then(
      () => 'done',
      ({ reason }) => reason,
    ),
  ).toBe(outcome);
  expect(times).toHaveLength(count);
});

test('Retry-After is waited for, unless it is beyond the timeout', async () => {
  const after =
    (seconds: number): Answer =>
    (response) =>
      response.writeHead(429, { 'retry-after': seconds }).end();
  const { client, times } = await scripted([after(1), 200, after(3600)]);
  await read(client);
  expect(times[1] - times[0]).toBeGreaterThan(990);
  await expect(read(client)).rejects.toMatchObject({ code: 429, details: { retryAfterSeconds: 3600 } });
});

test('a call ends by its timeout, its signal or the close of its client', async () => {
  const { client } = await scripted([(response) => response.write('{'), never, never, never]);
  await expect(read(client.with({ timeoutMs: 50 }))).rejects.toMatchObject({ reason: 'Timeout' });
  await expect(read(client, AbortSignal.timeout(20))).rejects.toMatchObject({ name: 'TimeoutError' });
  const waiting = read(client);
  client.close();
  await expect(waiting).rejects.toMatchObject({ reason: 'Closed' });
});

test('copies share the rate limit', async () => {
  const { client } = await scripted([], { qps: 20, burst: 1 });
  const began = performance.now();
  await Promise.all(
    [client, client.with({ namespace: 'a' }), client.with({ timeoutMs: 9e4 })].map((copy) => read(copy)),
  );
  expect(performance.now() - began).toBeGreaterThan(90);
});

test('an answer may be compressed, may have no items, and need not be JSON', async () => {
  const page: Answer = (response) => response.end('<html>');
  const packed: Answer = (response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('{"items":null}'));
  const { client } = await scripted([packed, page, page]);
  expect(await client.list(ConfigMap)).toEqual([]);
  await expect(read(client)).rejects.toThrow('Is it an API server?');
  expect(await text(await client.stream({ method: 'GET', path: '/' }))).toBe('<html>');
});

test.for(['', '..'])('the name "%s" never reaches the collection', async (name) => {
  const { client, times } = await scripted([]);
  await expect(client.delete(ConfigMap, name)).rejects.toMatchObject({ reason: 'BadRequest' });
  expect(times).toEqual([]);
});
