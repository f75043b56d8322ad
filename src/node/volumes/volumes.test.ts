import { expect, onTestFinished, test } from 'vitest';
import { nodeEvents, simulatedPod } from '../../../test/support/pods.ts';
import {
  ConfigMap,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
  Secret,
  type Volume,
} from '../../api/generated/core-v1.ts';
import { isPodReady } from '../../api/pods.ts';
import { startCluster } from '../../cluster/index.ts';
import type { Driver, DriverFactory } from '../driver.ts';
import { simulatedDriver } from '../drivers/simulated/driver.ts';

/** The agent takes this driver for a real one, and the test sees what it is given. */
async function watchedCluster() {
  const files = new Map<string, string>();
  const claims = new Set<string>();
  const watching: Partial<Driver> = {
    simulation: undefined,
    async putVolume(_pod, name, volume) {
      for (const { path, content } of volume.type === 'files' ? volume.files : [])
        files.set(`${name}/${path}`, String(content));
    },
    createClaimData: async (name) => (claims.add(name), `/claims/${name}`),
    removeClaimData: async (name) => void claims.delete(name),
  };
  const runtime: DriverFactory = async (setup) => ({ ...(await simulatedDriver()(setup)), ...watching });
  const cluster = await startCluster({ runtime });
  onTestFinished(() => cluster.stop());
  const settledPod = async () => (await cluster.settled(), cluster.client.get(Pod, 'web'));
  return { cluster, client: cluster.client, files, claims, settledPod };
}

function mounting(source: Omit<Volume, 'name'>) {
  const containers = [{ name: 'app', image: 'app:1', volumeMounts: [{ name: 'data', mountPath: '/data' }] }];
  return simulatedPod('web', { containers, volumes: [{ name: 'data', ...source }] });
}

test('a pod waits for its sources, and its files then follow them', async () => {
  const { client, files, settledPod } = await watchedCluster();
  const sources = [
    { configMap: { name: 'settings' } },
    { secret: { name: 'key', optional: true } },
    { downwardAPI: { items: [{ path: 'labels', fieldRef: { fieldPath: 'metadata.labels' } }] } },
    { serviceAccountToken: { path: 'token', audience: 'vault' } },
  ];
  await client.create(mounting({ projected: { sources } }));
  expect(isPodReady(await settledPod())).toBe(false);
  expect(await nodeEvents(client, 'web')).toContain(
    'FailedMount: MountVolume.SetUp failed for volume "data" : configmap "settings" not found',
  );

  const settings = await client.create(ConfigMap.of({ metadata: { name: 'settings' }, data: { mode: 'first' } }));
  expect(isPodReady(await settledPod())).toBe(true);
  expect(JSON.parse(Buffer.from(files.get('data/token')?.split('.')[1] ?? '', 'base64url').toString()).aud).toEqual([
    'vault',
  ]);

  await client.patch(settings, { data: { mode: 'second' } });
  await client.create(Secret.of({ metadata: { name: 'key' }, stringData: { id: 'abc' } }));
  await client.patch(await settledPod(), { metadata: { labels: { tier: 'back' } } });
  await settledPod();
  expect(Object.fromEntries(files)).toMatchObject({
    'data/mode': 'second',
    'data/id': 'abc',
    'data/labels': 'app="web"\ntier="back"',
  });
});

test('a type of volume that a real node cannot make is named in the status', async () => {
  const { client, settledPod } = await watchedCluster();
  await client.create(mounting({ nfs: { server: 'example.test', path: '/' } }));
  expect((await settledPod()).status.containerStatuses?.[0]?.state?.waiting?.message).toMatch(
    /type nfs is not supported/,
  );
});

test('mount options, which the node does not apply, are named in an Event', async () => {
  const { client, settledPod } = await watchedCluster();
  const terms = { accessModes: ['ReadWriteOnce' as const], storageClassName: '' };
  const volume = { ...terms, capacity: { storage: '1Gi' }, hostPath: { path: '/data' }, mountOptions: ['noatime'] };
  await client.create(PersistentVolume.of({ metadata: { name: 'disk' }, spec: volume }));
  const claim = { ...terms, resources: { requests: { storage: '1Gi' } } };
  await client.create(PersistentVolumeClaim.of({ metadata: { name: 'data' }, spec: claim }));
  await client.create(mounting({ persistentVolumeClaim: { claimName: 'data' } }));
  expect(isPodReady(await settledPod())).toBe(true);
  expect(await nodeEvents(client, 'web')).toContain(
    `NotEnforced: Pinnace's node does not enforce mountOptions of PersistentVolume "disk"`,
  );
});

test('a claim is provisioned for its first pod, grows, and takes its data with it', async () => {
  const { cluster, client, claims, settledPod } = await watchedCluster();
  const asking = (storage: string) => ({ resources: { requests: { storage } } });
  const spec = { accessModes: ['ReadWriteOnce' as const], ...asking('1Gi') };
  const claim = await client.create(PersistentVolumeClaim.of({ metadata: { name: 'data' }, spec }));
  await cluster.settled();
  expect(claims.size).toBe(0);

  await client.create(mounting({ persistentVolumeClaim: { claimName: 'data' } }));
  expect(isPodReady(await settledPod())).toBe(true);
  await client.patch(claim, { spec: asking('2Gi') });
  await client.delete(await settledPod());
  await cluster.settled();
  expect((await client.get(PersistentVolumeClaim, 'data')).status).toMatchObject({
    phase: 'Bound',
    capacity: { storage: '2Gi' },
  });
  expect([...claims]).toEqual([`pvc-${claim.metadata.uid}`]);

  await client.delete(claim);
  await cluster.settled();
  expect([claims.size, await client.list(PersistentVolume)]).toEqual([0, []]);
});
