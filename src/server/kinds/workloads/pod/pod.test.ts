import { describe, expect } from 'vitest';
import { clusterTest } from '../../../../../test/support/cluster.ts';
import { Binding, Pod, type PodSpec, ServiceAccount } from '../../../../api/generated/core-v1.ts';
import { Eviction, PodDisruptionBudget } from '../../../../api/generated/policy-v1.ts';
import type { Client } from '../../../../client/client.ts';

const test = clusterTest({ runtime: 'none', controllers: 'none' });
const web = { name: 'web', image: 'web:1', resources: { requests: { cpu: '1' } } };
const refusedAt = (field: string) => ({ reason: 'Invalid', details: { causes: [{ field }] } });

async function createPod(client: Client, spec: Partial<PodSpec> = {}, name = 'web') {
  await client.apply(ServiceAccount.of({ metadata: { name: 'default' } }));
  return client.create(Pod.of({ metadata: { name, labels: { app: 'web' } }, spec: { containers: [web], ...spec } }));
}

test('a new pod is pending, and asks for what it is limited to', async ({ client }) => {
  const limits = { cpu: '1', memory: '1Gi' };
  expect(await createPod(client, { containers: [{ ...web, resources: { limits } }] })).toMatchObject({
    spec: { containers: [{ resources: { requests: limits } }] },
    status: { phase: 'Pending', qosClass: 'Guaranteed' },
  });
});

test('an update may change an image, but not a command', async ({ client }) => {
  const pod = await createPod(client);
  const change = (fields: object) =>
    client.patch(pod, { spec: { containers: [{ name: 'web', ...fields }] } }, { type: 'strategic' });
  expect((await change({ image: 'web:2' })).metadata.generation).toBe(2);
  await expect(change({ command: ['other'] })).rejects.toMatchObject(refusedAt('spec'));
});

test('a resize changes only resources, and keeps the class of service', async ({ client }) => {
  const pod = await createPod(client);
  const resize = (cpu: string) =>
    client.patch(
      pod,
      { spec: { containers: [{ name: 'web', image: 'other', resources: { requests: { cpu } } }] } },
      { type: 'strategic', subresource: 'resize' },
    );
  expect((await resize('2')).spec.containers).toMatchObject([
    { image: 'web:1', resources: { requests: { cpu: '2' } } },
  ]);
  await expect(resize('0')).rejects.toMatchObject(refusedAt('spec'));
});

test('an ephemeral container can be added, but not removed', async ({ client }) => {
  const pod = await createPod(client);
  const set = (ephemeralContainers: object[]) =>
    client.patch(pod, { spec: { ephemeralContainers } }, { subresource: 'ephemeralcontainers' });
  expect((await set([{ name: 'debug', image: 'shell' }])).spec.ephemeralContainers).toHaveLength(1);
  await expect(set([])).rejects.toMatchObject(refusedAt('spec.ephemeralContainers'));
});

test('a pod is bound once, and then gets its grace period', async ({ client }) => {
  const pod = await createPod(client);
  const bind = (name: string) =>
    client.post(pod, 'binding', Binding.of({ metadata: { name: 'web' }, target: { name } }));
  await bind('first');
  await expect(bind('second')).rejects.toMatchObject({ reason: 'Conflict' });
  await client.delete(pod);
  expect(await client.get(Pod, 'web')).toMatchObject({
    metadata: { deletionGracePeriodSeconds: 30 },
    spec: { nodeName: 'first' },
    status: { conditions: [{ type: 'PodScheduled', status: 'True' }] },
  });
});

describe('eviction', () => {
  async function runningPod(client: Client, name: string, ready: 'True' | 'False') {
    const pod = await createPod(client, { nodeName: 'first' }, name);
    return client.updateStatus({
      ...pod,
      status: { phase: 'Running', conditions: [{ type: 'Ready', status: ready }] },
    });
  }

  async function allow(client: Client, disruptionsAllowed: number) {
    const budget = await client.create(
      PodDisruptionBudget.of({ metadata: { name: 'web' }, spec: { minAvailable: 1, selector: {} } }),
    );
    const status = {
      observedGeneration: 1,
      disruptionsAllowed,
      currentHealthy: 1 + disruptionsAllowed,
      desiredHealthy: 1,
      expectedPods: 2,
    };
    await client.updateStatus({ ...budget, status });
  }

  const evict = (client: Client, pod: Pod) =>
    client.post(pod, 'eviction', Eviction.of({ metadata: { name: pod.metadata.name } }));

  test('gives the last allowance to only one of two callers', async ({ client }) => {
    const pods = [await runningPod(client, 'a', 'True'), await runningPod(client, 'b', 'True')];
    await allow(client, 1);
    const results = await Promise.allSettled(pods.map((pod) => evict(client, pod)));
    expect(results.filter(({ status }) => status === 'rejected')).toMatchObject([
      { reason: { reason: 'TooManyRequests' } },
    ]);
    expect((await client.list(Pod)).filter(({ metadata }) => metadata.deletionTimestamp)).toMatchObject([
      { status: { conditions: [{ type: 'Ready' }, { type: 'DisruptionTarget' }] } },
    ]);
  });

  test('lets an unready pod go while the budget is met', async ({ client }) => {
    const pod = await runningPod(client, 'a', 'False');
    await allow(client, 0);
    await evict(client, pod);
    expect((await client.get(Pod, 'a')).metadata.deletionTimestamp).toBeDefined();
  });
});
