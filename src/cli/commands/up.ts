import { once } from 'node:events';
import { createLog } from '../../base/log.ts';
import { contextNameOf } from '../../cluster/admin-kubeconfig.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import type { ClusterOptions } from '../../cluster/options.ts';
import { startCluster } from '../../cluster/start-cluster.ts';
import type { Source } from '../../release/manifest/sources.ts';
import { takeOrders } from '../control.ts';
import { type ClusterFlags, directoryOf } from '../locate.ts';

export interface UpFlags extends ClusterFlags, Omit<ClusterOptions, keyof ClusterFlags> {
  readonly tunnel?: string;
  readonly detach?: boolean;
  readonly verbose: number;
}

export async function up({ detach, verbose, filename, ...flags }: UpFlags): Promise<void> {
  const directory = directoryOf(flags);
  const manifest = filename && (await manifestOf(filename, detach));
  if (detach && !process.send) return (await import('../detach.ts')).runDetached(directory, manifest);

  const log = createLog(verbose > 1 ? 'debug' : verbose ? 'info' : 'warn');
  const stopping = new AbortController();
  // A second signal finds no handler, and so ends the process at once.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGBREAK']) process.once(signal, () => stopping.abort());
  process.on('unhandledRejection', (error) => log.error('a background task failed', { error }));
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

  const cluster = await startCluster({ ...flags, manifest, dataDir: directory.path, log, signal: stopping.signal });
  try {
    await takeOrders(cluster, directory);
    if (!flags.kubeconfig) await (await import('../user-kubeconfig.ts')).addToUserKubeconfig(cluster.kubeconfigPath);
    const shared = flags.tunnel ? [await (await import('./share.ts')).offer(directory)] : [];
    const greeting = [greetingOf(cluster, flags.kubeconfig), ...shared].join('\n');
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

function greetingOf({ name, url, runtime }: Cluster, kubeconfig: string | undefined): string {
  const kubectl = kubeconfig ? `kubectl --kubeconfig ${kubeconfig}` : `kubectl --context ${contextNameOf(name)}`;
  return `Cluster "${name}" is ready at ${url} (runtime: ${runtime}).\nTry: ${kubectl} get ${runtime === 'none' ? 'namespaces' : 'nodes'}`;
}
