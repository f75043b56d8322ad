import { expect } from 'vitest';
import { clusterTest } from '../../../../test/support/cluster.ts';
import {
  endPod,
  first,
  imageOf,
  podsOf,
  setReady,
  type Stage,
  startPods,
  statefulSet,
  withImage,
} from '../../../../test/support/workloads.ts';
import { ControllerRevision, StatefulSet } from '../../../api/generated/apps-v1.ts';
import { PersistentVolumeClaim, Pod } from '../../../api/generated/core-v1.ts';

const test = clusterTest({
  runtime: 'none',
  controllers: 'statefulset,garbagecollector,serviceaccount,pvc-protection',
});

const namesOf = async (stage: Stage): Promise<string[]> => (await podsOf(stage)).map(({ metadata }) => metadata.name);

test('pods start in order, and none goes while a lower one is unhealthy', async ({ cluster, client }) => {
  const set = await client.create(statefulSet('db', { replicas: 3 }));
  const counts: number[] = [];
  const pods = await startPods(cluster, (seen) => counts.push(seen.length));
  expect(counts).toEqual([1, 2, 3, 3]);
  await setReady(cluster, first(pods), false);
  await client.patch(set, { spec: { replicas: 1 } });
  expect(await namesOf(cluster)).toEqual(['db-0', 'db-1', 'db-2']);
  await setReady(cluster, first(pods));
  expect(await namesOf(cluster)).toEqual(['db-0']);
});

test('Parallel starts all pods at once, from the first ordinal', async ({ cluster, client }) => {
  await client.create(statefulSet('db', { replicas: 2, podManagementPolicy: 'Parallel', ordinals: { start: 5 } }));
  expect(await namesOf(cluster)).toEqual(['db-5', 'db-6']);
});

test('an update goes down to the partition, one pod at a time', async ({ cluster, client }) => {
  const updateStrategy = { type: 'RollingUpdate', rollingUpdate: { partition: 1 } } as const;
  const set = await client.create(statefulSet('db', { replicas: 3, updateStrategy, revisionHistoryLimit: 0 }));
  await startPods(cluster);
  await client.patch(set, withImage('db', 'two'));
  const steps: string[] = [];
  const pods = await startPods(cluster, (seen) => steps.push(seen.map(imageOf).join()));
  expect(steps).toEqual(['one,one,two', 'one,two,two', 'one,two,two']);
  await client.delete(first(pods));
  expect((await startPods(cluster)).map(imageOf)).toEqual(['one', 'two', 'two']);

  await client.patch(set, { spec: { updateStrategy: { rollingUpdate: { partition: 0 } } } });
  await startPods(cluster);
  const { name } = first(await client.list(ControllerRevision)).metadata;
  expect(await client.list(ControllerRevision)).toHaveLength(1);
  expect((await client.get(StatefulSet, 'db')).status).toMatchObject({
    currentRevision: name,
    updateRevision: name,
    currentReplicas: 3,
  });
});

test('OnDelete updates only the pods that are deleted', async ({ cluster, client }) => {
  const set = await client.create(statefulSet('db', { replicas: 2, updateStrategy: { type: 'OnDelete' } }));
  const pods = await startPods(cluster);
  await client.patch(set, withImage('db', 'two'));
  await client.delete(first(pods));
  expect((await startPods(cluster)).map(imageOf)).toEqual(['two', 'one']);
});

test('a failed pod is made again', async ({ cluster, client }) => {
  await client.create(statefulSet('db'));
  await endPod(cluster, first(await podsOf(cluster)), 1);
  await cluster.clock.advance('2s');
  expect((await client.get(Pod, 'db-0')).status.phase).toBe('Pending');
});

test.for([
  { whenScaled: 'Retain', whenDeleted: 'Retain', left: ['data-db-0', 'data-db-1'] },
  { whenScaled: 'Delete', whenDeleted: 'Retain', left: ['data-db-0'] },
  { whenScaled: 'Retain', whenDeleted: 'Delete', left: [] },
])(
  'claims under whenScaled: $whenScaled and whenDeleted: $whenDeleted',
  async ({ left, ...policy }, { cluster, client }) => {
    const spec = { accessModes: ['ReadWriteOnce' as const], resources: { requests: { storage: '1Gi' } } };
    const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec }];
    const set = await client.create(
      statefulSet('db', { replicas: 2, volumeClaimTemplates, persistentVolumeClaimRetentionPolicy: policy }),
    );
    await startPods(cluster);
    await client.patch(set, { spec: { replicas: 1 } });
    await cluster.settled();
    await client.delete(set);
    await cluster.settled();
    expect((await client.list(PersistentVolumeClaim)).map(({ metadata }) => metadata.name)).toEqual(left);
  },
);
