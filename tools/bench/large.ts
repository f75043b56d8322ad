// What a large store does to other clients.
import { setTimeout as sleep } from 'node:timers/promises';
import { pinnaceCommand, startClusterProcess, upstreamCommand } from '../lib/cluster-process.ts';
import { RawClient } from '../lib/raw-client.ts';
import { inParallel } from '../lib/until.ts';
import type { Benchmark } from './benchmark.ts';
import { type Figures, timed } from './measure.ts';
import { configMap, paths } from './objects.ts';

/** The longest that a small read takes while `job` runs. */
async function longestWait(http: RawClient, job: Promise<unknown>): Promise<number> {
  let [isOver, longest] = [false, 0];
  const over = job.finally(() => (isOver = true));
  while (!isOver) longest = Math.max(longest, await timed(() => http.must('GET', `${paths.maps}/map-0`)));
  await over;
  return longest;
}

const withManyObjects = (command: string) => async (): Promise<Figures> => {
  const count = 100_000;
  const first = await startClusterProcess(command);
  await inParallel(64, count, (index) => first.http.must('POST', paths.maps, configMap(`map-${index}`)));
  await first.stop({ keep: true });

  const second = await startClusterProcess(command, first.dir);
  const { http, began, kubeconfigPath } = second;
  const other = new RawClient(kubeconfigPath);
  try {
    await other.must('GET', `${paths.maps}/map-0`);
    return {
      [`restart on ${count} objects, ms`]: performance.now() - began,
      'longest wait in the next 10 s, ms': await longestWait(other, sleep(10_000)),
      [`longest wait beside a list of ${count}, ms`]: await longestWait(
        other,
        http.must('GET', `${paths.maps}?labelSelector=app%3Dbench`),
      ),
    };
  } finally {
    other.close();
    await second.stop();
  }
};

export const large: Benchmark = {
  pinnace: withManyObjects(pinnaceCommand('--runtime none')),
  upstream: withManyObjects(upstreamCommand('full')),
};
