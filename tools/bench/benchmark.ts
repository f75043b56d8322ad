import { type ClusterProcess, startClusterProcess } from '../lib/cluster-process.ts';
import type { Figures } from './measure.ts';

/** The same work on two sides, ours first. `scale` multiplies its size. */
export type Benchmark = Readonly<Record<string, (scale: number) => Promise<Figures>>>;

/** Gives `work` a fresh cluster. */
export async function onCluster<T>(command: string, work: (cluster: ClusterProcess) => Promise<T>): Promise<T> {
  const cluster = await startClusterProcess(command);
  try {
    return await work(cluster);
  } finally {
    await cluster.stop();
  }
}
