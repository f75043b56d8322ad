import { expect } from 'vitest';
import { clusterTest } from '../../../test/support/cluster.ts';
import {
  eventsOf,
  machine,
  network,
  nicIn,
  ownVirtualIp,
  stateOf,
  volume,
  volumeSpec,
} from '../../../test/support/machines.ts';
import { Namespace } from '../../api/generated/core-v1.ts';
import type { Client } from '../../client/client.ts';
import {
  Machine,
  MachineClass,
  MachinePool,
  type MachinePoolStatus,
  Network,
  NetworkInterface,
  Prefix,
  VirtualIP,
  Volume,
} from '../index.ts';

const test = clusterTest();
const data = [{ name: 'data', volumeRef: { name: 'data' } }];
const poolOf = async (client: Client, name: string) => (await client.get(Machine, name)).spec.machinePoolRef?.name;

async function addPool(client: Client, name: string, status: MachinePoolStatus = {}) {
  const pool = await client.create(MachinePool.of({ metadata: { name, labels: { zone: name } } }));
  return client.updateStatus({
    ...pool,
    status: { state: 'Ready', availableMachineClasses: [{ name: 'tiny' }], ...status },
  });
}

test('the scheduler says why a machine waits, and places it when that changes', async ({ cluster, client }) => {
  const pool = await addPool(client, 'far', { state: 'Offline', capacity: { memory: '300Mi' } });
  await client.patch(pool, { spec: { taints: [{ key: 'gpu', effect: 'NoSchedule' }] } });
  const machinePoolSelector = { zone: 'far' };
  const first = await client.create(machine('first', { machinePoolSelector }));
  await cluster.settled();
  expect(await eventsOf(client, 'first')).toContain(
    'CannotSchedule: 0/2 pools are available: pool default does not match the selector; pool far is Offline',
  );

  await client.patch(pool, { status: { state: 'Ready' } }, { subresource: 'status' });
  await cluster.settled();
  expect(await eventsOf(client, 'first')).toContain('untolerated taint gpu');

  const tolerations = [{ key: 'gpu', operator: 'Exists' as const }];
  await client.patch(first, { spec: { tolerations } });
  await cluster.settled();
  await client.create(machine('second', { machinePoolSelector, tolerations }));
  await cluster.settled();
  expect([await poolOf(client, 'first'), await poolOf(client, 'second')]).toEqual(['far', undefined]);
  expect(await eventsOf(client, 'second')).toContain('insufficient memory');

  await client.delete(first);
  await cluster.settled();
  expect(await poolOf(client, 'second')).toBe('far');
});

test('machines made at once never share the same room', async ({ cluster, client }) => {
  await addPool(client, 'far', { capacity: { cpu: '3' } });
  await Promise.all(
    ['a', 'b', 'c', 'd', 'e'].map((name) => client.create(machine(name, { machinePoolSelector: { zone: 'far' } }))),
  );
  await cluster.settled();
  expect(await client.list(Machine, { fieldSelector: 'spec.machinePoolRef.name=far' })).toHaveLength(3);
});

test('a machine goes where its volume or its network is', async ({ cluster, client }) => {
  await addPool(client, 'roomy');
  await client.create(volume('data'));
  await client.create(
    machine('neighbour', { machinePoolRef: { name: 'default' }, networkInterfaces: [nicIn('lan', '10.0.0.1')] }),
  );
  await cluster.settled();
  await client.create(machine('stores', { volumes: data }));
  await client.create(machine('talks', { networkInterfaces: [nicIn('lan', '10.0.0.2')] }));
  await client.create(machine('free'));
  await cluster.settled();
  expect(await Promise.all(['stores', 'talks', 'free'].map((name) => poolOf(client, name)))).toEqual([
    'default',
    'default',
    'roomy',
  ]);
  await client.create(network('lan'));
  await client.create(
    machine('apart', { machinePoolRef: { name: 'roomy' }, networkInterfaces: [nicIn('lan', '10.0.0.3')] }),
  );
  await cluster.settled();
  expect(await eventsOf(client, 'apart')).toContain('NetworkSplit: Network "lan" also has machines in pool default');
});

test('a missing class is named, and one in use cannot go', async ({ cluster, client }) => {
  const web = await client.create(machine('web', { machineClassRef: { name: 'own' } }));
  await cluster.settled();
  expect(await eventsOf(client, 'web')).toContain('MachineClass "own" does not exist');
  const own = await client.create(
    MachineClass.of({ metadata: { name: 'own' }, capabilities: { cpu: '1', memory: '1Gi' } }),
  );
  await cluster.settled();
  await client.delete(own);
  await cluster.settled();
  expect([await stateOf(client, 'web'), (await client.find(MachineClass, 'own'))?.kind]).toEqual([
    'Running',
    'MachineClass',
  ]);
  await client.delete(web);
  await cluster.settled();
  expect(await client.find(MachineClass, 'own')).toBeUndefined();
});

test('two machines never get one volume, and the second has it after the first', async ({ cluster, client }) => {
  await Promise.all(['a', 'b'].map((name) => client.create(machine(name, { volumes: data }))));
  await client.create(volume('data'));
  await cluster.settled();
  const winner = (await client.get(Volume, 'data')).spec.claimRef?.name ?? '';
  const loser = winner === 'a' ? 'b' : 'a';
  expect([await stateOf(client, winner), await stateOf(client, loser)]).toEqual(['Running', 'Pending']);
  expect(await eventsOf(client, loser)).toContain(`Volume "data" is claimed by Machine "${winner}"`);

  await client.patch(machine(winner), { spec: { volumes: [] } });
  await cluster.settled();
  expect(await client.get(Volume, 'data')).toMatchObject({
    spec: { claimRef: { name: loser } },
    status: { phase: 'Bound' },
  });
  expect((await client.get(Machine, loser)).status).toMatchObject({
    state: 'Running',
    volumes: [{ phase: 'Bound', state: 'Attached' }],
  });
  expect((await client.get(Machine, winner)).status?.volumes).toBeUndefined();
});

test('a claim that nobody takes up is cleared after ten seconds', async ({ cluster, client }) => {
  await client.create(volume('data', { claimRef: { name: 'ghost', uid: '1' } }));
  await cluster.clock.advance('8s');
  expect((await client.get(Volume, 'data')).status?.phase).toBe('Pending');
  await cluster.clock.advance('3s');
  const { spec, status } = await client.get(Volume, 'data');
  expect([spec.claimRef, status?.phase]).toEqual([undefined, 'Unbound']);
});

test('ephemeral objects are made, bound and collected', async ({ cluster, client }) => {
  await client.create(network('lan'));
  await client.create(Prefix.of({ metadata: { name: 'office' }, spec: { prefix: '10.0.0.0/24' } }));
  const ips = [
    { ephemeral: { prefixTemplate: { spec: { ipFamily: 'IPv4' as const, parentRef: { name: 'office' } } } } },
  ];
  const spec = {
    volumes: [
      { name: 'scratch', ephemeral: { volumeTemplate: { metadata: { labels: { a: 'b' } }, spec: volumeSpec } } },
    ],
    networkInterfaces: [nicIn('lan', '', { ips, virtualIP: ownVirtualIp })],
  };
  const made = await Promise.all(['a', 'b'].map((name) => client.create(machine(name, spec))));
  await cluster.settled();
  const nics = (await client.list(Machine)).flatMap(({ status }) => status?.networkInterfaces ?? []);
  expect(nics).toMatchObject(made.map(() => ({ state: 'Attached', phase: 'Bound' })));
  expect(nics.flatMap(({ ips = [], virtualIP = '' }) => [...ips, virtualIP]).sort()).toEqual([
    '10.0.0.1',
    '10.0.0.2',
    '10.245.0.1',
    '10.245.0.2',
  ]);
  expect((await client.get(Volume, 'a-scratch')).metadata.labels).toMatchObject({ a: 'b' });

  await client.patch(machine('a'), { spec: { volumes: [] } });
  await cluster.settled();
  expect(await client.find(Volume, 'a-scratch')).toBeUndefined();
  await client.deleteAllOf(Machine);
  await cluster.settled();
  expect([await client.list(Volume), await client.list(NetworkInterface), await client.list(VirtualIP)].flat()).toEqual(
    [],
  );
  expect((await client.list(Prefix)).map(({ metadata, status }) => [metadata.name, status?.used])).toEqual([
    ['office', undefined],
  ]);
  expect(cluster.errors).toEqual([]);
});

test("an object with an ephemeral one's name is not adopted", async ({ cluster, client }) => {
  await client.create(volume('web-scratch'));
  await client.create(
    machine('web', { volumes: [{ name: 'scratch', ephemeral: { volumeTemplate: { spec: volumeSpec } } }] }),
  );
  await cluster.settled();
  expect([await stateOf(client, 'web'), (await client.get(Volume, 'web-scratch')).spec.claimRef]).toEqual([
    'Pending',
    undefined,
  ]);
  expect(await eventsOf(client, 'web')).toContain('does not belong to this Machine');
});

test('an address is given once in a network, and a full prefix says so', async ({ cluster, client }) => {
  await client.create(network('lan', 'other'));
  await client.create(Prefix.of({ metadata: { name: 'root', labels: { use: 'me' } }, spec: { prefix: 'fd00::/64' } }));
  for (const name of ['a', 'b', 'c']) {
    await client.create(
      Prefix.of({
        metadata: { name },
        spec: { ipFamily: 'IPv6', prefixLength: 65, parentSelector: { matchLabels: { use: 'me' } } },
      }),
    );
    await client.create(
      NetworkInterface.of({ metadata: { name }, spec: { networkRef: { name: 'lan' }, ips: [{ value: '10.0.0.1' }] } }),
    );
    await cluster.settled();
  }
  expect((await client.list(Prefix)).map(({ spec }) => spec.prefix)).toEqual([
    'fd00::/65',
    'fd00::8000:0:0:0/65',
    undefined,
    'fd00::/64',
  ]);
  expect((await client.list(NetworkInterface)).map(({ status }) => status?.state)).toEqual([
    'Available',
    'Error',
    'Error',
  ]);
  expect(await eventsOf(client, 'c')).toContain('no such range is free in Prefix "root"');
  expect((await client.get(Network, 'lan')).status?.peerings).toEqual([{ name: 'other', phase: 'Pending' }]);

  await client.delete(await client.get(Prefix, 'a'));
  await client.delete(await client.get(NetworkInterface, 'a'));
  await client.create(network('other', 'lan'));
  await cluster.settled();
  expect((await client.get(Prefix, 'c')).spec.prefix).toBe('fd00::/65');
  expect((await client.list(NetworkInterface)).map(({ status }) => status?.state ?? '').sort()).toEqual([
    'Available',
    'Error',
  ]);
  expect((await client.get(Network, 'lan')).status?.peerings).toEqual([{ name: 'other', phase: 'Bound' }]);
});

test('a namespace goes with its machines', async ({ cluster, client }) => {
  const shop = await client.create(Namespace.of({ metadata: { name: 'shop' } }));
  const inShop = client.with({ namespace: 'shop' });
  await inShop.create(network('lan'));
  await inShop.create(volume('data'));
  await inShop.create(
    machine('web', { volumes: data, networkInterfaces: [nicIn('lan', '10.0.0.1', { virtualIP: ownVirtualIp })] }),
  );
  await cluster.settled();
  expect(await stateOf(inShop, 'web')).toBe('Running');
  await client.delete(shop);
  await cluster.settled();
  expect(await client.find(Namespace, 'shop')).toBeUndefined();
});
