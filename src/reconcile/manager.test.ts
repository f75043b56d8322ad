import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { eventually } from '../../test/support/eventually.ts';
import { serveOnLoopback } from '../../test/support/faulty-proxy.ts';
import { recordingLog } from '../../test/support/recording-log.ts';
import { ConfigMap, connect, Event, kindOf, Namespace, Secret } from '../client/index.ts';
import { type Cluster, startCluster } from '../cluster/index.ts';
import {
  becomeLeader,
  ChangeQueue,
  Controller,
  controllerReference,
  Manager,
  type ManagerOptions,
  matchesLabels,
} from './index.ts';

let cluster: Cluster;
beforeAll(async () => void (cluster = await startCluster({ runtime: 'none', controllers: 'none' })));
afterAll(() => cluster.stop());

const map = (name: string, labels = {}) => ConfigMap.of({ metadata: { name, labels } });

async function setUp(options: Partial<ManagerOptions> = {}) {
  const [namespace, log] = [randomUUID(), recordingLog()];
  const client = cluster.client.with({ namespace });
  await client.create(Namespace.of({ metadata: { name: namespace } }));
  const manager = new Manager(client, { name: 'test', namespace, log, ...options });
  onTestFinished(() => manager.stop());
  const after = async (...changes: Promise<unknown>[]) => {
    await Promise.all(changes);
    await cluster.settled();
  };
  return { client, manager, log, after };
}

test('a controller hears of its kind, of what that owns, and of the change by which one stops matching', async () => {
  const { client, manager, after } = await setUp();
  const names: string[] = [];
  new Controller(manager, { name: 'c', reconcile: async ({ name }) => void names.push(name) })
    .for(ConfigMap, matchesLabels('wanted'))
    .owns(Secret, ({ type }) => type !== 'modified');
  await after(manager.start(), client.create(map('a', { wanted: '' })), client.create(map('b')));
  const ownerReferences = [controllerReference(await client.get(ConfigMap, 'b'))];
  await after(client.create(Secret.of({ metadata: { name: 'child', ownerReferences } })));
  await after(client.patch(Secret, 'child', { stringData: { key: '1' } }));
  await after(client.patch(ConfigMap, 'a', { metadata: { labels: null } }));
  await after(client.delete(ConfigMap, 'a'));
  expect(names).toEqual(['a', 'b', 'a']);
});

test('a change queue merges nothing, and keeps the order across a retry', async () => {
  const { client, manager, after } = await setUp({ backOff: { firstMs: 60_000 } });
  const heard: string[] = [];
  new ChangeQueue<ConfigMap>(manager, {
    name: 'audit',
    onAdd: () => (heard.push('add') === 1 ? { requeue: true } : undefined),
    onUpdate: (old, object) => void heard.push(`${old.data?.n} to ${object.data?.n}`),
    onDelete: () => void heard.push('delete'),
  }).for(ConfigMap);
  await after(manager.start(), client.create({ ...map('a'), data: { n: '0' } }));
  for (const n of '12') await client.patch(ConfigMap, 'a', { data: { n } });
  await after(client.delete(ConfigMap, 'a'));
  await cluster.clock.advance('1m');
  expect(heard).toEqual(['add', 'add', '0 to 1', '1 to 2', 'delete']);
});

test('a handler or an index that throws is reported, and the watch goes on to resync', async () => {
  const { client, manager, log, after } = await setUp({ resyncMs: 3_600_000 });
  const [informer, heard, gone] = [manager.informers.of(ConfigMap), [] as string[], new AbortController()];
  const byTier = informer.index('tier', ({ metadata }) => [metadata.labels.tier.toUpperCase()]);
  informer.onChange(() => Promise.reject(new Error('a bug')));
  informer.onChange(({ type, object }) => heard.push(`${type} ${object.metadata.name}`), gone);
  await after(client.create(map('a')));
  await after(client.create(map('b', { tier: 'web' })));
  expect(log.lines.map((line) => /the index "tier"|a bug/.exec(line)?.[0])).toEqual([
    'the index "tier"',
    'a bug',
    'a bug',
  ]);
  await cluster.clock.advance('1h');
  gone.abort();
  await after(client.patch(ConfigMap, 'b', { metadata: { labels: { tier: 'db' } } }));
  expect(heard).toEqual(['added a', 'added b', 'modified a', 'modified b']);
  expect([byTier.get('WEB').length, byTier.get('DB').length]).toEqual([0, 1]);
});

test("a cached read is a copy, holds the manager's own writes, and is refused outside the cache", async () => {
  await using manager = new Manager(cluster.client, { name: 'test', namespace: 'kube-public' });
  const { client, informers } = manager;
  expect(await informers.read(ConfigMap, 'a')).toBeUndefined();
  await client.create(map('a', { tier: 'web' }));
  (await informers.read(ConfigMap, 'a')).metadata.labels.tier = 'db';
  expect(await informers.readAll(ConfigMap, { labelSelector: 'tier=web' })).toHaveLength(1);
  await expect(informers.read(ConfigMap, { namespace: 'other', name: 'a' })).rejects.toThrow('Use the client');
});

test('a stop waits for the running reconcile and its Events, and begins no other', async () => {
  const { client, manager } = await setUp();
  let [begun, release] = [0, () => {}];
  const held = new Promise<void>((resolve) => (release = resolve));
  const reconcile = async (request) => {
    begun++;
    await held;
    manager.events.annotated({ by: 'test' }).warning(await client.get(ConfigMap, request), 'Done', 'at last');
  };
  new Controller(manager, { name: 'c', reconcile, workers: 1 }).for(ConfigMap);
  await Promise.all([client.create(map('a')), client.create(map('b')), manager.start()]);
  await eventually(() => expect(begun).toBe(1));
  const stopped = manager.stop();
  release();
  await stopped;
  expect([begun, await client.list(Event)]).toMatchObject([
    1,
    [{ type: 'Warning', metadata: { annotations: { by: 'test' } } }],
  ]);
});

test('health and metrics are served', async () => {
  const { manager } = await setUp({ health: { port: 0, host: '127.0.0.1' }, readyChecks: { database: () => false } });
  manager.metrics.histogram('job-seconds', 'Jobs.', { name: 'a"b' }, [1]).observe(2);
  await manager.start();
  const get = async (path: string) => {
    const response = await fetch(`http://127.0.0.1:${manager.healthPort}${path}`, { headers: { connection: 'close' } });
    return `${response.status} ${await response.text()}`;
  };
  expect([await get('/healthz'), await get('/readyz')]).toEqual(['200 ok', '500 [-]database failed\n']);
  expect(await get('/metrics')).toContain(
    'job_seconds_bucket{name="a\\"b",le="1"} 0\njob_seconds_bucket{name="a\\"b",le="+Inf"} 1',
  );
});

test('a start that cannot list says which kind and why', async () => {
  const { manager } = await setUp({ syncTimeoutMs: 10 });
  const informer = manager.informers.of(kindOf({ apiVersion: 'absent.test/v1', kind: 'Thing' }));
  await eventually(() => expect(informer.failure).toBeDefined());
  await expect(manager.start()).rejects.toThrow('Thing: no matches for kind');
});

test("a list that is slower than the client's timeout is given more time", async () => {
  const list = JSON.stringify({ metadata: { resourceVersion: '1' }, items: [map('a')] });
  const slow = await serveOnLoopback(({ url }, response) => {
    if (!url?.includes('watch')) setTimeout(() => response.end(list), 100);
  });
  await using manager = new Manager(await slow.connect({ timeoutMs: 20 }), { name: 'test', log: recordingLog() });
  expect(await manager.informers.readAll(ConfigMap)).toHaveLength(1);
});

test('a leader that cannot renew steps down before another takes over', async () => {
  const { client } = await setUp();
  using cutOff = await connect({ kubeconfig: cluster.kubeconfigPath, namespace: client.namespace });
  const election = { name: 'lease', leaseMs: 1000 };
  const { lost } = await becomeLeader({ client: cutOff }, election);
  cutOff.close();
  const next = await becomeLeader({ client }, election);
  expect(lost.reason.message).toContain('it was not renewed');
  await next.resign();
});
