import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'vitest';
import { clusterTest } from '../../../../../test/support/cluster.ts';
import { Service, type ServiceSpec } from '../../../../api/generated/core-v1.ts';
import { IPAddress, ServiceCIDR } from '../../../../api/generated/networking-v1.ts';
import { startCluster } from '../../../../cluster/index.ts';

const options = { runtime: 'none', controllers: 'none' } as const;
const test = clusterTest(options);

const service = (name: string, spec: ServiceSpec = {}) =>
  Service.of({ metadata: { name }, spec: { ports: [{ port: 80 }], ...spec } });
const pinned: ServiceSpec = { type: 'NodePort', clusterIP: '10.96.0.50', ports: [{ port: 80, nodePort: 30_050 }] };

test('concurrent Services get their own addresses and ports, outside the static bands', async ({ client }) => {
  const created = await Promise.all(
    Array.from({ length: 40 }, (_, index) => client.create(service(`s${index}`, { type: 'NodePort' }))),
  );
  const ips = created.map(({ spec }) => spec.clusterIP);
  const ports = created.map(({ spec }) => spec.ports?.[0]?.nodePort ?? 0);
  expect([new Set(ips).size, new Set(ports).size]).toEqual([40, 40]);
  expect(ips.filter((ip) => ip?.startsWith('10.96.0.'))).toEqual([]);
  expect(Math.min(...ports)).toBeGreaterThan(30_085);
  expect(await client.list(IPAddress)).toHaveLength(41);
});

test.for([{ clusterIP: pinned.clusterIP }, { type: pinned.type, ports: pinned.ports }])(
  'only one of several writers gets %j',
  async (spec, { client }) => {
    const results = await Promise.allSettled(['a', 'b', 'c'].map((name) => client.create(service(name, spec))));
    expect(results.filter(({ status }) => status === 'fulfilled')).toHaveLength(1);
    expect(await client.list(IPAddress)).toHaveLength(2);
  },
);

test('a dry run, a refusal, a deletion and a change of type each leave nothing taken', async ({ client }) => {
  await client.create(service('dry', pinned), { dryRun: true });
  await expect(client.create(service('bad', { ...pinned, selector: { '!': '' } }))).rejects.toThrow('spec.selector');
  await client.delete(await client.create(service('deleted', pinned)));
  const changed = await client.create(service('changed', pinned));
  const alias = await client.patch(changed, { spec: { type: 'ExternalName', externalName: 'a.test' } });
  expect(alias.spec.clusterIP).toBeUndefined();

  await client.create(service('last', pinned));
  expect((await client.get(IPAddress, '10.96.0.50')).spec.parentRef.name).toBe('last');
});

test('an update that leaves out what was allocated keeps it', async ({ client }) => {
  const manifest = service('web', { type: 'LoadBalancer', externalTrafficPolicy: 'Local' });
  const { spec } = await client.create(manifest);
  expect(spec.healthCheckNodePort).toBeGreaterThan(30_000);
  expect((await client.update(manifest)).spec).toEqual(spec);
});

test('a ServiceCIDR adds addresses', async ({ client }) => {
  const outside = service('outside', { clusterIP: '10.97.0.1' });
  await expect(client.create(outside)).rejects.toThrow('not in the valid range');
  await client.create(ServiceCIDR.of({ metadata: { name: 'more' }, spec: { cidrs: ['10.97.0.0/24'] } }));
  expect((await client.create(outside)).spec.clusterIPs).toEqual(['10.97.0.1']);
});

test('a restart keeps what Services hold, and mends their IPAddresses', async ({ onTestFinished }) => {
  const dataDir = await mkdtemp(join(tmpdir(), 'services-'));
  onTestFinished(() => rm(dataDir, { recursive: true }));
  {
    await using first = await startCluster({ ...options, dataDir });
    await first.client.create(service('kept', pinned));
    const { metadata, spec } = await first.client.get(IPAddress, '10.96.0.50');
    await first.client.create(IPAddress.of({ metadata: { name: '10.96.0.51', labels: metadata.labels }, spec }));
    await first.client.delete(IPAddress.of({ metadata, spec }));
  }
  await using second = await startCluster({ ...options, dataDir });
  const { client } = second;
  expect((await client.list(IPAddress)).map(({ metadata }) => metadata.name)).toEqual(['10.96.0.1', '10.96.0.50']);
  await expect(client.create(service('ip', pinned))).rejects.toThrow('IP is already allocated');
  await expect(client.create(service('port', { ...pinned, clusterIP: '' }))).rejects.toThrow(
    'port is already allocated',
  );
});
