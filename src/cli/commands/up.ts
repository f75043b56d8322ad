import { once } from 'node:events';
import type { ClusterOptions } from '../../cluster/options.ts';
import { startCluster } from '../../cluster/start-cluster.ts';
import type { Source } from '../../release/manifest/sources.ts';
import type { OutputFlags } from '../connection-flags.ts';
import { takeOrders } from '../control.ts';
import { greetingOf } from '../greeting.ts';
import { type ClusterFlags, directoryOf } from '../locate.ts';
import { showingProgress } from '../progress.ts';
import { clusterLog, stopSignal } from '../serving.ts';

export interface UpFlags extends ClusterFlags, OutputFlags, Omit<ClusterOptions, keyof ClusterFlags> {
  readonly tunnel?: string;
  readonly detach?: boolean;
  readonly verbose: number;
}

export async function up({ detach, verbose, output, filename, ...flags }: UpFlags): Promise<void> {
  const directory = directoryOf(flags);
  const manifest = filename && (await manifestOf(filename, detach));
  if (detach && !process.send) return (await import('../detach.ts')).runDetached(directory, manifest);

  const log = clusterLog(directory, verbose, { isDetached: detach });
  const merge = async (path: string, select = false): Promise<void> => {
    if (!flags.kubeconfig) await (await import('../user-kubeconfig.ts')).addToUserKubeconfig(path, { select });
  };
  const starting = startCluster({
    ...flags,
    manifest,
    onRenewal: merge,
    dataDir: directory.path,
    log,
    signal: stopSignal(log),
  });
  const cluster = await showingProgress('Starting the cluster', starting);
  try {
    await takeOrders(cluster, directory);
    await merge(cluster.kubeconfigPath, true);
    const offer = flags.tunnel ? await (await import('./share.ts')).offer(directory) : undefined;
    const greeting = greetingOf(cluster, { ...flags, detach, output }, offer);
    if (detach) process.send?.(greeting, () => process.disconnect());
    else console.log(greeting);
    if (!cluster.signal.aborted) await once(cluster.signal, 'abort');
  } finally {
    await cluster.stop();
  }
}

/** A pipe can be read only by the process that the user started, which hands it on to the one in the background. */
async function manifestOf(paths: readonly string[], detach: boolean | undefined): Promise<Source[]> {
  if (detach && process.send) return (await once(process, 'message'))[0] as Source[];
  return (await import('../../release/manifest/sources.ts')).readSources(paths);
}
