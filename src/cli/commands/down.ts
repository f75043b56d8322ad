import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PinnaceError } from '../../base/errors.ts';
import type { DataDirectory } from '../../cluster/data-directory.ts';
import { holderOf, isAlive } from '../../cluster/lock.ts';
import { stopLeftovers } from '../../node/drivers/runc/leftovers.ts';
import { type ClusterFlags, existingDirectoryOf } from '../locate.ts';

const patienceMs = 60_000;

export async function down(flags: ClusterFlags): Promise<void> {
  const directory = existingDirectoryOf(flags);
  console.log(
    (await stopProcess(directory)) ? `Stopped. The data stays in ${directory.path}.` : 'The cluster is not running.',
  );
}

/** Whether there was one to stop, or containers that a killed one had left. */
export async function stopProcess(directory: DataDirectory): Promise<boolean> {
  const holder = holderOf(directory.path);
  if (!holder) return stopLeftovers(join(directory.path, 'nodes'));
  process.kill(holder.pid, 'SIGTERM');
  // The end of a process that is not our child gives no event.
  for (const deadline = Date.now() + patienceMs; isAlive(holder) && holderOf(directory.path); await sleep(20)) {
    if (Date.now() > deadline)
      throw new PinnaceError(
        `process ${holder.pid} has not stopped after ${patienceMs / 1000} s. See ${directory.log}, or kill it.`,
      );
  }
  return true;
}
