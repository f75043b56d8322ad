import { expect } from 'vitest';
import { clusterTest } from '../../../../test/support/cluster.ts';
import { endPod, first, podsOf, type Stage, template } from '../../../../test/support/workloads.ts';
import { Job, type JobSpec, type JobStatus } from '../../../api/generated/batch-v1.ts';
import type { Pod } from '../../../api/generated/core-v1.ts';
import type { Stored } from '../../../api/kind.ts';
import { isPodActive } from '../../../api/pods.ts';

const test = clusterTest({ runtime: 'none', controllers: 'job,ttl-after-finished,garbagecollector,serviceaccount' });

function job(spec: Partial<JobSpec>, restartPolicy: 'Never' | 'OnFailure' = 'Never'): Job {
  return Job.of({
    metadata: { name: 'work' },
    spec: { template: { spec: { ...template('work').spec, restartPolicy } }, ...spec },
  });
}

async function active(stage: Stage, index?: number): Promise<Stored<Pod>[]> {
  const selector = index === undefined ? undefined : `batch.kubernetes.io/job-completion-index=${index}`;
  return (await podsOf(stage, selector)).filter(isPodActive);
}

async function statusOf(stage: Stage): Promise<JobStatus & { ends: string[] | undefined }> {
  await stage.settled();
  const { status } = await stage.client.get(Job, 'work');
  return { ...status, ends: status.conditions?.map(({ type, reason }) => `${type} ${reason}`) };
}

test('a Job runs no more pods than it still needs, and is deleted after its TTL', async ({ cluster, client }) => {
  await client.create(job({ completions: 3, parallelism: 2, ttlSecondsAfterFinished: 3600 }));
  for (const wanted of [2, 2, 1]) {
    const pods = await active(cluster);
    expect(pods).toHaveLength(wanted);
    await endPod(cluster, first(pods), 0);
  }
  expect(await statusOf(cluster)).toMatchObject({
    succeeded: 3,
    ends: ['SuccessCriteriaMet CompletionsReached', 'Complete CompletionsReached'],
  });
  await cluster.clock.advance('1h');
  expect([await client.list(Job), await podsOf(cluster)]).toEqual([[], []]);
});

test('a failed or deleted pod is replaced after a back-off, up to the limit', async ({ cluster, client }) => {
  await client.create(job({ backoffLimit: 3 }));
  await client.delete(first(await active(cluster)));
  await cluster.clock.advance('10s');
  await endPod(cluster, first(await active(cluster)), 1);
  await cluster.clock.advance('20s');
  await endPod(cluster, first(await active(cluster)), 1);
  expect(await active(cluster)).toEqual([]);
  await cluster.clock.advance('40s');
  await endPod(cluster, first(await active(cluster)), 1);
  expect(await statusOf(cluster)).toMatchObject({
    failed: 4,
    ends: ['FailureTarget BackoffLimitExceeded', 'Failed BackoffLimitExceeded'],
  });
});

test('restarts in place count against the limit', async ({ cluster, client }) => {
  await client.create(job({ backoffLimit: 2 }, 'OnFailure'));
  const status = { phase: 'Running', containerStatuses: [{ name: 'main', restartCount: 2 }] };
  await client.patch(first(await active(cluster)), { status }, { subresource: 'status' });
  expect((await statusOf(cluster)).ends).toContain('Failed BackoffLimitExceeded');
});

test('suspension removes pods without counting them, and restarts the deadline', async ({ cluster, client }) => {
  const work = await client.create(job({ activeDeadlineSeconds: 600 }));
  await cluster.clock.advance('8m');
  await client.patch(work, { spec: { suspend: true } });
  await cluster.clock.advance('1h');
  expect(await podsOf(cluster)).toEqual([]);
  await client.patch(work, { spec: { suspend: false } });
  await cluster.clock.advance('8m');
  expect(await statusOf(cluster)).toMatchObject({ active: 1, ends: ['Suspended JobResumed'] });
  await cluster.clock.advance('2m');
  expect(await statusOf(cluster)).toMatchObject({
    failed: 1,
    ends: expect.arrayContaining(['Failed DeadlineExceeded']),
  });
});

test('each index has its own limit, and FailIndex spends it at once', async ({ cluster, client }) => {
  const rules = [{ action: 'FailIndex' as const, onExitCodes: { operator: 'In' as const, values: [42] } }];
  await client.create(
    job({
      completionMode: 'Indexed',
      completions: 3,
      parallelism: 3,
      backoffLimitPerIndex: 1,
      podFailurePolicy: { rules },
    }),
  );
  for (const [index, code] of [0, 42, 1].entries()) await endPod(cluster, first(await active(cluster, index)), code);
  await cluster.clock.advance('10s');
  expect(await statusOf(cluster)).toMatchObject({ active: 1, failedIndexes: '1' });
  await endPod(cluster, first(await active(cluster, 2)), 1);
  expect(await statusOf(cluster)).toMatchObject({
    failed: 3,
    completedIndexes: '0',
    failedIndexes: '1,2',
    ends: ['FailureTarget FailedIndexes', 'Failed FailedIndexes'],
  });
});

test('a success policy completes the Job and stops its other pods', async ({ cluster, client }) => {
  const successPolicy = { rules: [{ succeededIndexes: '1-2', succeededCount: 1 }] };
  await client.create(job({ completionMode: 'Indexed', completions: 3, parallelism: 3, successPolicy }));
  await endPod(cluster, first(await active(cluster, 0)), 0);
  expect((await statusOf(cluster)).ends).toBeUndefined();
  await endPod(cluster, first(await active(cluster, 2)), 0);
  expect((await statusOf(cluster)).ends).toContain('Complete SuccessPolicy');
  expect(await podsOf(cluster)).toHaveLength(2);
});

test('a pod that outlives its Job loses its finalizer', async ({ cluster, client }) => {
  const work = await client.create(job({}));
  await cluster.settled();
  await client.delete(work, { propagationPolicy: 'Orphan' });
  expect((await podsOf(cluster)).map(({ metadata }) => metadata.finalizers)).toEqual([undefined]);
});

test('a Job that another controller manages is left alone', async ({ cluster, client }) => {
  await client.create(job({ managedBy: 'example.test/queue' }));
  expect(await podsOf(cluster)).toEqual([]);
});
