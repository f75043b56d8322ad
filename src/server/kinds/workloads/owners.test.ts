import { expect } from 'vitest';
import { clusterTest } from '../../../../test/support/cluster.ts';
import { DaemonSet, Deployment, StatefulSet } from '../../../api/generated/apps-v1.ts';
import { HorizontalPodAutoscaler as AutoscalerV1 } from '../../../api/generated/autoscaling-v1.ts';
import { HorizontalPodAutoscaler } from '../../../api/generated/autoscaling-v2.ts';
import { CronJob, Job } from '../../../api/generated/batch-v1.ts';

const test = clusterTest({ runtime: 'none', controllers: 'none' });
const metadata = { name: 'web' };
const labels = { app: 'web' };
const containers = [{ name: 'web', image: 'web' }];
const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } };
const jobSpec = { template: { metadata: { labels }, spec: { containers, restartPolicy: 'Never' } } } as const;
const deployment = Deployment.of({ metadata, spec });
const job = Job.of({ metadata, spec: jobSpec });
const cronJob = CronJob.of({ metadata, spec: { schedule: '@daily', jobTemplate: { spec: jobSpec } } });

test('a change that breaks a rule of its kind is refused at its field', async ({ client }) => {
  const cases = [
    [deployment, { selector: { matchExpressions: [{ key: 'app', operator: 'Exists' }] } }, 'spec.selector'],
    [deployment, { template: { metadata: { labels: { app: 'other' } } } }, 'spec.template.metadata.labels'],
    [deployment, { strategy: { type: 'Recreate' } }, 'spec.strategy.rollingUpdate'],
    [
      DaemonSet.of({ metadata, spec }),
      { updateStrategy: { rollingUpdate: { maxSurge: 1 } } },
      'spec.updateStrategy.rollingUpdate.maxSurge',
    ],
    [StatefulSet.of({ metadata, spec }), { serviceName: 'other' }, 'spec'],
    [job, { completions: 2 }, 'spec.completions'],
    [job, { template: { spec: { nodeSelector: labels } } }, 'spec.template'],
    [cronJob, { schedule: '61 * * * *' }, 'spec.schedule'],
    [cronJob, { timeZone: 'Nowhere/Town' }, 'spec.timeZone'],
  ] as const;
  for (const [object, change, field] of cases) {
    await client.apply(object);
    await expect(client.patch(object, { spec: change })).rejects.toMatchObject({ details: { causes: [{ field }] } });
  }
});

test('a DaemonSet counts the changes of its template', async ({ client }) => {
  const set = await client.create(DaemonSet.of({ metadata, spec }));
  await client.patch(set, { spec: { minReadySeconds: 1 } });
  expect((await client.patch(set, { spec: { template: { spec: { nodeSelector: labels } } } })).metadata).toMatchObject({
    generation: 3,
    annotations: { 'deprecated.daemonset.template.generation': '2' },
  });
});

test('a Job selects its pods by its uid, and takes their labels unless it has its own', async ({ client }) => {
  const plain = await client.create(job);
  expect(plain.spec.selector).toEqual({ matchLabels: { 'batch.kubernetes.io/controller-uid': plain.metadata.uid } });
  expect(plain.metadata.labels).toMatchObject({ app: 'web', 'job-name': 'web' });
  expect((await client.create({ ...job, metadata: { name: 'labelled', labels } })).metadata.labels).toEqual(labels);
});

test('a Job cannot fail without first being a failure target', async ({ client }) => {
  const {
    metadata: { creationTimestamp: startTime },
  } = await client.create(job);
  const report = (...types: string[]) =>
    client.patch(
      job,
      { status: { startTime, conditions: types.map((type) => ({ type, status: 'True' })) } },
      { subresource: 'status' },
    );
  await expect(report('Failed')).rejects.toMatchObject({ details: { causes: [{ field: 'status.conditions' }] } });
  expect((await report('FailureTarget', 'Failed')).status.conditions).toHaveLength(2);
});

test('a Job gets a new start time only as it resumes', async ({ client }) => {
  await client.create(job);
  const report = (startTime: string, suspended: string) =>
    client.patch(
      job,
      { status: { startTime, conditions: [{ type: 'Suspended', status: suspended }] } },
      { subresource: 'status' },
    );
  await report('2025-01-01T00:00:00Z', 'True');
  expect((await report('2025-01-02T00:00:00Z', 'False')).status.startTime).toBe('2025-01-02T00:00:00Z');
  await expect(report('2025-01-03T00:00:00Z', 'False')).rejects.toMatchObject({
    details: { causes: [{ field: 'status.startTime' }] },
  });
});

test('an autoscaler keeps its metrics and behavior through a write in version 1', async ({ client }) => {
  const metrics = [
    { type: 'External', external: { metric: { name: 'queue' }, target: { type: 'Value', value: '5' } } },
  ];
  const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
  const before = await client.create(
    HorizontalPodAutoscaler.of({
      metadata,
      spec: { scaleTargetRef, maxReplicas: 3, metrics, behavior: { scaleUp: { selectPolicy: 'Min' } } },
    }),
  );
  await client.patch(await client.get(AutoscalerV1, 'web'), { spec: { targetCPUUtilizationPercentage: 50 } });
  const cpu = { type: 'Resource', resource: { name: 'cpu', target: { type: 'Utilization', averageUtilization: 50 } } };
  expect((await client.get(HorizontalPodAutoscaler, 'web')).spec).toEqual({
    ...before.spec,
    metrics: [...metrics, cpu],
  });
});
