import { describe, expect } from 'vitest';
import { clusterTest } from '../../../test/support/cluster.ts';
import { Deployment } from '../../api/generated/apps-v1.ts';
import { ConfigMap } from '../../api/generated/core-v1.ts';

const test = clusterTest({ runtime: 'none', controllers: 'none' });
const maps = '/api/v1/namespaces/default/configmaps';
const configMap = (name, data?, metadata = {}) => ConfigMap.of({ metadata: { name, ...metadata }, data });
const deployment = (containers, spec = {}) =>
  Deployment.of({
    metadata: { name: 'web' },
    spec: {
      selector: { matchLabels: { app: 'web' } },
      template: { metadata: { labels: { app: 'web' } }, spec: { containers } },
      ...spec,
    },
  });
const ownersOf = ({ metadata }) =>
  Object.fromEntries(metadata.managedFields.map(({ manager, fieldsV1 }) => [manager, fieldsV1]));

describe('writes', () => {
  test('a stale update conflicts, and one that changes nothing makes no revision', async ({ client }) => {
    const first = await client.create(configMap('a', { n: '1' }));
    expect(await client.update(first)).toEqual(first);
    await client.update({ ...first, data: { n: '2' } });
    await expect(client.update(first)).rejects.toMatchObject({ reason: 'Conflict' });
  });

  test('concurrent patches all land', async ({ client }) => {
    const map = await client.create(configMap('a'));
    await Promise.all(Array.from({ length: 20 }, (_, n) => client.patch(map, { data: { [`k${n}`]: '' } })));
    expect(Object.keys((await client.get(ConfigMap, 'a')).data)).toHaveLength(20);
  });

  test('what a client holds is its own copy', async ({ client }) => {
    const given = configMap('a', { n: '1' });
    const created = await client.create(given);
    given.data.n = created.data.n = 'changed';
    expect((await client.get(ConfigMap, 'a')).data).toEqual({ n: '1' });
  });

  test('a dry run stores nothing', async ({ client }) => {
    const kept = await client.create(configMap('kept'));
    await client.create(configMap('a'), { dryRun: true });
    await client.delete(kept, { dryRun: true });
    expect((await client.list(ConfigMap)).map(({ metadata }) => metadata.name)).toEqual(['kept']);
  });

  test('status and spec are written apart, and only the spec counts as a generation', async ({ client }) => {
    const created = await client.create(deployment([{ name: 'a', image: 'a' }]));
    const edit = { spec: { replicas: 5 }, status: { replicas: 7 } };
    expect(await client.patch(created, edit, { subresource: 'status' })).toMatchObject({
      metadata: { generation: 1 },
      spec: { replicas: 1 },
      status: { replicas: 7 },
    });
    expect(await client.patch(created, { ...edit, status: null })).toMatchObject({
      metadata: { generation: 2 },
      spec: { replicas: 5 },
      status: { replicas: 7 },
    });
  });

  test('a finalizer holds a deletion until it goes', async ({ client }) => {
    const map = await client.create(configMap('a', {}, { finalizers: ['example.test/hold'] }));
    await expect(client.delete(map, { preconditions: { uid: 'another' } })).rejects.toMatchObject({
      reason: 'Conflict',
    });
    await client.delete(map);
    expect((await client.get(ConfigMap, 'a')).metadata.deletionTimestamp).toBeDefined();
    await client.patch(map, { metadata: { finalizers: null } });
    expect(await client.find(ConfigMap, 'a')).toBeUndefined();
  });
});

describe('server-side apply', () => {
  test('conflicts, yields to force and removes what a manager drops', async ({ client }) => {
    await client.apply(configMap('a', { x: '1', y: '1' }), { fieldManager: 'one' });
    await expect(client.apply(configMap('a', { x: '2' }), { fieldManager: 'two' })).rejects.toThrow(
      'conflict with "one": .data.x',
    );
    await client.apply(configMap('a', { x: '2' }), { fieldManager: 'two', force: true });
    const last = await client.apply(configMap('a', { z: '1' }), { fieldManager: 'one' });
    expect(last.data).toEqual({ x: '2', z: '1' });
    expect(ownersOf(last)).toEqual({ one: { 'f:data': { 'f:z': {} } }, two: { 'f:data': { 'f:x': {} } } });
  });

  test('owns list items by their keys, and keeps the order of all', async ({ client }) => {
    const apply = async (fieldManager, names) =>
      (
        await client.apply(deployment(names.split('').map((name) => ({ name, image: name }))), { fieldManager })
      ).spec.template.spec.containers
        .map(({ name }) => name)
        .join('');
    expect([
      await apply('one', 'ab'),
      await apply('two', 'cb'),
      await apply('one', 'd'),
      await apply('two', 'c'),
    ]).toEqual(['ab', 'acb', 'cbd', 'cd']);
  });

  test('scaling takes the replicas from their manager', async ({ client }) => {
    const wanted = deployment([{ name: 'a', image: 'a' }], { replicas: 2 });
    await client.apply(wanted, { fieldManager: 'one' });
    await client.patch(wanted, { spec: { replicas: 3 } }, { subresource: 'scale', fieldManager: 'scaler' });
    await expect(client.apply(wanted, { fieldManager: 'one' })).rejects.toThrow(
      'conflict with "scaler" with subresource "scale" using apps/v1: .spec.replicas',
    );
  });
});

describe('reads', () => {
  test('all pages of a list are from one moment', async ({ client }) => {
    for (const name of 'abcde') await client.create(configMap(name));
    const page = (token?) => client.request({ method: 'GET', path: maps, query: { limit: 3, continue: token } });
    const first = await page();
    await client.delete(configMap('d'));
    await client.create(configMap('dd'));
    const second = await page(first.metadata.continue);
    expect([first.metadata.remainingItemCount, second.metadata.continue]).toEqual([2, undefined]);
    expect([...first.items, ...second.items].map(({ metadata }) => metadata.name).join('')).toBe('abcde');
  });

  test('a watch marks the end of an empty list, then follows objects into and out of its selector', async ({
    client,
    cluster,
  }) => {
    const events = [];
    const query = {
      watch: true,
      labelSelector: 'seen',
      sendInitialEvents: true,
      resourceVersionMatch: 'NotOlderThan',
      allowWatchBookmarks: true,
    };
    void client.transport.watch({ method: 'GET', path: maps, query }, ({ type, object }) =>
      events.push([type, object.metadata.annotations ?? object.metadata.labels]),
    );
    await cluster.settled();
    const map = await client.create(configMap('a'));
    for (const seen of ['1', '2', null]) await client.patch(map, { metadata: { labels: { seen } } });
    expect(events).toEqual([
      ['BOOKMARK', { 'k8s.io/initial-events-end': 'true' }],
      ['ADDED', { seen: '1' }],
      ['MODIFIED', { seen: '2' }],
      ['DELETED', { seen: '2' }],
    ]);
  });
});
