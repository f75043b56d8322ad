// Holds the cluster of `pinnace run`, and cleans up when that process is done or gone.
import { once } from 'node:events';
import { onAbort } from '../../base/environment.ts';
import { messageOf } from '../../base/errors.ts';
import { DataDirectory } from '../../cluster/data-directory.ts';
import { startCluster } from '../../cluster/start-cluster.ts';
import { takeOrders } from '../control.ts';
import { clusterLog, stopSignal } from '../serving.ts';
import { type CommandIdentity, stopCommand } from './command.ts';
import type { KeeperFlags, KeeperReport, Notice } from './messages.ts';
import { scratchOf } from './scratch.ts';

export async function keep(): Promise<void> {
  const over = new AbortController();
  let command: CommandIdentity | undefined;
  const ordered = await new Promise<KeeperFlags | undefined>((resolve) => {
    onAbort(over.signal, () => resolve(undefined));
    process.on('disconnect', () => over.abort());
    process.on('message', (notice: Notice) => {
      if (notice.is === 'start') resolve(notice.flags);
      command = notice.is === 'running' ? notice.command : undefined;
      if (notice.is === 'done') over.abort();
    });
  });
  if (!ordered) return;
  const { verbose, ...flags } = ordered;
  const directory = new DataDirectory(flags.dataDir);
  const log = clusterLog(directory, verbose);
  onAbort(stopSignal(log), () => over.abort());
  const report = (message: KeeperReport): void => void process.send?.(message, () => {});

  try {
    await using cluster = await startCluster({ store: 'memory', ...flags, log, signal: over.signal });
    await takeOrders(cluster, directory);
    if (flags.tunnel) console.error((await (await import('../commands/share.ts')).offer(directory)).text);
    report({ kubeconfig: cluster.kubeconfigPath });
    if (!over.signal.aborted) await once(over.signal, 'abort');
    if (command) await stopCommand(command);
  } catch (error) {
    report({ error: (verbose && error instanceof Error && error.stack) || messageOf(error) });
  } finally {
    await scratchOf(flags).remove();
    if (process.connected) process.disconnect();
  }
}
