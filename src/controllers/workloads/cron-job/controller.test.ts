import { expect } from 'vitest';
import { clusterTest } from '../../../../test/support/cluster.ts';
import { endPod, first, podsOf, template } from '../../../../test/support/workloads.ts';
import { CronJob, type CronJobSpec, Job } from '../../../api/generated/batch-v1.ts';
import { isPodActive } from '../../../api/pods.ts';

const test = clusterTest({ runtime: 'none', controllers: 'cronjob,job,garbagecollector,serviceaccount' });

/** Its starts are counted from its creation, so that the time of day cannot matter to a test. */
function hourly(spec: Partial<CronJobSpec>): CronJob {
  const jobTemplate = { spec: { template: { spec: { ...template('report').spec, restartPolicy: 'Never' as const } } } };
  return CronJob.of({ metadata: { name: 'report' }, spec: { schedule: '@every 1h', jobTemplate, ...spec } });
}

test.for([
  { concurrencyPolicy: 'Allow', hours: [1, 2, 3] },
  { concurrencyPolicy: 'Forbid', hours: [1] },
  { concurrencyPolicy: 'Replace', hours: [3] },
] as const)(
  'under $concurrencyPolicy, the Jobs of hours $hours run',
  async ({ concurrencyPolicy, hours }, { cluster, client }) => {
    const { metadata } = await client.create(hourly({ concurrencyPolicy }));
    await cluster.clock.advance('3h30m');
    const names = hours.map(
      (hour) => `report-${Math.floor(Date.parse(metadata.creationTimestamp) / 60_000) + hour * 60}`,
    );
    expect((await client.list(Job)).map((job) => job.metadata.name)).toEqual(names);
    expect((await client.get(CronJob, 'report')).status.active?.map(({ name }) => name)).toEqual(names);
  },
);

test.for([
  { startingDeadlineSeconds: undefined, jobs: 1 },
  { startingDeadlineSeconds: 60, jobs: 0 },
])(
  'after a suspension, a deadline of $startingDeadlineSeconds s lets $jobs start',
  async ({ startingDeadlineSeconds, jobs }, { cluster, client }) => {
    const cronJob = await client.create(hourly({ suspend: true, startingDeadlineSeconds }));
    await cluster.clock.advance('5h30m');
    await client.patch(cronJob, { spec: { suspend: false } });
    await cluster.settled();
    expect(await client.list(Job)).toHaveLength(jobs);
  },
);

test('only the latest finished Jobs are kept', async ({ cluster, client }) => {
  await client.create(hourly({ successfulJobsHistoryLimit: 1 }));
  for (let hour = 0; hour < 3; hour++) {
    await cluster.clock.advance('1h');
    await endPod(cluster, first((await podsOf(cluster)).filter(isPodActive)), 0);
  }
  expect(await podsOf(cluster)).toHaveLength(1);
  const { status } = await client.get(CronJob, 'report');
  expect(await client.list(Job)).toMatchObject([{ status: { completionTime: status.lastSuccessfulTime } }]);
  expect(status.active).toBeUndefined();
});
