import { expect } from 'vitest';
import { clusterTest } from '../../../test/support/cluster.ts';
import { pod, times } from '../../../test/support/hand-made.ts';
import { CustomResourceDefinition } from '../../api/generated/apiextensions-v1.ts';
import { Pod, ResourceQuota, type ResourceQuotaSpec } from '../../api/generated/core-v1.ts';

const test = clusterTest({ runtime: 'none', controllers: 'all' });
const quota = (spec: ResourceQuotaSpec): ResourceQuota => ResourceQuota.of({ metadata: { name: 'limits' }, spec });

test('concurrent creates fill a quota exactly', async ({ cluster, client }) => {
  await client.create(quota({ hard: { cpu: '1' } }));
  await cluster.settled();
  await Promise.allSettled(times(40, (index) => client.create(pod(`web-${index}`, { cpu: '100m' }))));
  await cluster.settled();
  expect(await client.list(Pod)).toHaveLength(10);
  expect((await client.get(ResourceQuota, 'limits')).status.used).toEqual({ cpu: '1' });
});

test('a dry run and a create that fails use none of it', async ({ cluster, client }) => {
  await client.create(quota({ hard: { pods: '2' } }));
  await cluster.settled();
  await client.create(pod('first'));
  await client.create(pod('rehearsal'), { dryRun: true });
  await expect(client.create(pod('first'))).rejects.toMatchObject({ reason: 'AlreadyExists' });
  await client.create(pod('second'));
  await expect(client.create(pod('third'))).rejects.toThrow('requested: pods=1, used: pods=2, limited: pods=2');
});

test('a pod that an update moves into a scope is charged to it', async ({ cluster, client }) => {
  await client.create(quota({ hard: { pods: '0' }, scopes: ['Terminating'] }));
  await cluster.settled();
  const endless = await client.create(pod('endless'));
  await expect(client.patch(endless, { spec: { activeDeadlineSeconds: 5 } })).rejects.toThrow('exceeded quota: limits');
});

test('a pod that is stuck in deletion stops counting after its grace', async ({ cluster, client }) => {
  await client.create(quota({ hard: { pods: '1' } }));
  await client.delete(await client.create(pod('stuck', { nodeName: 'away', terminationGracePeriodSeconds: 5 })));
  await cluster.settled();
  expect((await client.get(ResourceQuota, 'limits')).status.used).toEqual({ pods: '1' });
  await cluster.clock.advance('15s');
  expect((await client.get(ResourceQuota, 'limits')).status.used).toEqual({ pods: '0' });
});

test('custom resources are counted for as long as they are defined', async ({ cluster, client }) => {
  const name = 'count/widgets.example.test';
  await client.create(quota({ hard: { [name]: '1' } }));
  const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }];
  const definition = await client.create(
    CustomResourceDefinition.of({
      metadata: { name: 'widgets.example.test' },
      spec: { group: 'example.test', scope: 'Namespaced', names: { plural: 'widgets', kind: 'Widget' }, versions },
    }),
  );
  await cluster.settled();
  const widget = { apiVersion: 'example.test/v1', kind: 'Widget', metadata: { generateName: 'w-' } };
  await client.create(widget);
  await expect(client.create(widget)).rejects.toMatchObject({ reason: 'Forbidden' });
  await cluster.settled();
  expect((await client.get(ResourceQuota, 'limits')).status.used).toEqual({ [name]: '1' });
  await client.delete(definition);
  await cluster.settled();
  expect((await client.get(ResourceQuota, 'limits')).status.used).toBeUndefined();
});
