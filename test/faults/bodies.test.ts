// Patches and protobuf are fuzzed through a server, because what they let in must also pass all the code behind them.
import { expect, test } from 'vitest';
import { longTest, report, sized } from './form.ts';
import { excerptOf, hangSeconds, Mutator } from './fuzz/mutator.ts';
import { startServer } from './server-process.ts';

const deployments = '/apis/apps/v1/namespaces/default/deployments';
const labels = { app: 'web' };
const container = {
  name: 'main',
  image: 'web',
  args: ['a'],
  env: [{ name: 'A', value: '1' }],
  ports: [{ containerPort: 80 }],
  resources: { limits: { cpu: '1' } },
};
const deployment = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'web', labels, finalizers: ['a.test/b'] },
  spec: {
    replicas: 1,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [container] } },
  },
};
const inPod = (spec: object) => ({ spec: { template: { spec } } });
const many = (count: number) => [...Array(count).keys()].map((index) => `k${index}`);

const varint = (value: number) =>
  value < 128 ? String.fromCharCode(value) : String.fromCharCode((value % 128) + 128) + varint(value >> 7);
/** A field is its number with a whole number, a text, or the fields of a message. */
type Field = [number, ...unknown[]];
function encode(fields: unknown): string {
  if (!Array.isArray(fields)) return String(fields);
  return fields
    .map((field) => {
      const [tag, value] = Array.isArray(field) && typeof field[0] === 'number' ? field : [1, field];
      const bytes = encode(value);
      return typeof value === 'number'
        ? varint(tag * 8) + varint(value)
        : varint(tag * 8 + 2) + varint(bytes.length) + bytes;
    })
    .join('');
}
const pair = (tag: number, key: unknown, value: unknown): Field => [
  tag,
  [
    [1, key],
    [2, value],
  ],
];
const probe: Field = [10, [[1, [[3, [pair(1, 0, 80)]]]]]];
const podFields = [
  [
    1,
    [
      [1, 'web'],
      [8, [[1, 86_400]]],
      pair(11, 'app', 'web'),
      [
        17,
        [
          [1, 'me'],
          [2, 'Update'],
          [3, 'v1'],
          [6, 'FieldsV1'],
          [7, [[1, '{"f:spec":{}}']]],
        ],
      ],
    ],
  ],
  [
    2,
    [
      [2, [[1, 'main'], [2, 'web'], [8, [pair(1, 'cpu', [[1, '1']])]], probe]],
      [4, 30],
    ],
  ],
];
const envelope = (pod: string) => `k8s\0${encode([pair(1, 'v1', 'Pod'), [2, pod]])}`;

const patches = {
  'json-patch+json': {
    sample: [
      { op: 'test', path: '/spec/replicas', value: 1 },
      { op: 'add', path: '/spec/template/spec/containers/0/args/-', value: 'b' },
      { op: 'copy', from: '/metadata/labels', path: '/metadata/annotations' },
      { op: 'move', from: '/metadata/annotations/app', path: '/metadata/annotations/a~1b' },
      { op: 'replace', path: '/metadata/labels', value: { a: 'b' } },
      { op: 'remove', path: '/metadata/finalizers/0' },
    ],
    // Each round puts all that was there one level deeper.
    hard: [
      [{ op: 'add', path: '/a', value: {} }].concat(
        many(3000).flatMap(() => [
          { op: 'add', path: '/b', value: { c: { c: { c: { c: {} } } } } },
          { op: 'move', from: '/a', path: '/b/c/c/c/c/c' },
          { op: 'move', from: '/b', path: '/a' },
        ]),
        { op: 'copy', from: '/a', path: '/b' },
      ),
    ],
  },
  'merge-patch+json': {
    sample: { metadata: { labels: { app: null, b: 'c' } }, ...inPod({ containers: [container] }) },
  },
  'strategic-merge-patch+json': {
    sample: {
      metadata: { '$deleteFromPrimitiveList/finalizers': ['a.test/b'], labels: { $patch: 'replace', a: 'b' } },
      spec: {
        strategy: { $retainKeys: ['type'], type: 'Recreate' },
        ...inPod({
          '$setElementOrder/containers': [{ name: 'side' }, { name: 'main' }],
          containers: [
            { name: 'side', image: 'side' },
            { name: 'main', env: [{ name: 'A', $patch: 'delete' }] },
          ],
        }).spec,
      },
    },
    hard: [
      {
        metadata: {
          labels: { $retainKeys: many(80_000), ...Object.fromEntries(many(80_000).map((key) => [key, ''])) },
        },
      },
      inPod({ containers: many(50_000).map((name) => ({ name: 'main', env: [{ name }] })) }),
    ],
  },
  'apply-patch+yaml': { sample: deployment },
};

test.for([...Object.keys(patches), 'vnd.kubernetes.protobuf'])(
  'bodies in %s neither crash nor hang a server',
  longTest,
  async (type) => {
    const [server, mutator, inputs] = [await startServer(), new Mutator(type), sized(300, 20_000)];
    await server.http.must('POST', deployments, deployment);
    await server.http.must('POST', '/api/v1/namespaces/default/serviceaccounts', { metadata: { name: 'default' } });
    const { sample, hard = [] } = patches[type] ?? {};
    const [method, path] = sample ? ['PATCH', `${deployments}/web`] : ['POST', '/api/v1/namespaces/default/pods'];
    function bodyNumber(count: number) {
      const value = hard[count] ?? mutator.json(count % 2 ? mutator.json(sample ?? podFields) : (sample ?? podFields));
      const text = sample ? JSON.stringify(value) : encode(value);
      const damaged = count >= hard.length && count % 5 === 0 ? mutator.text([text], 3_000_000) : text;
      return sample ? damaged : envelope(damaged);
    }

    const failures: string[] = [];
    let accepted = 0;
    for (let count = 0; count < inputs && failures.length < 5; count++) {
      const [body, before] = [bodyNumber(count), server.cpuSeconds()];
      const bytes = Buffer.from(body, sample ? 'utf8' : 'latin1');
      const reply = await server.http.send(method, `${path}?dryRun=All&fieldManager=fuzz`, bytes, {
        'content-type': `application/${type}`,
      });
      expect(server.cpuSeconds() - before, excerptOf(body)).toBeLessThan(hangSeconds);
      if (reply.status < 300) accepted++;
      else if (reply.json.reason === 'InternalError')
        failures.push(`${excerptOf(body)}: ${reply.json.message.slice(0, 200)}`);
    }
    expect(failures, server.log().slice(0, 3000)).toEqual([]);
    expect(accepted).toBeGreaterThan(inputs / 50);
    report(`fuzzing ${type}`, { inputs, accepted });
  },
);
