import type { ContainerUsage } from '../../driver.ts';
import { type Engine, unlessStatus } from './engine/client.ts';

interface Stats {
  readonly cpu_stats?: { readonly cpu_usage?: { readonly total_usage?: number } };
  readonly memory_stats?: {
    readonly usage?: number;
    /** The first is cgroup v1's, and the second v2's. */
    readonly stats?: { readonly total_inactive_file?: number; readonly inactive_file?: number };
  };
}

/** Memory is the working set, as the kubelet counts it. */
export async function usageOf(engine: Engine, id: string): Promise<ContainerUsage | undefined> {
  const query = { stream: false, 'one-shot': true };
  const found = await engine.json<Stats>('GET', `/containers/${id}/stats`, { query }).catch(unlessStatus(404, 409));
  if (!found) return undefined;
  const { usage = 0, stats } = found.memory_stats ?? {};
  const inactive = stats?.total_inactive_file ?? stats?.inactive_file ?? 0;
  return { cpuNanos: found.cpu_stats?.cpu_usage?.total_usage ?? 0, memoryBytes: Math.max(0, usage - inactive) };
}
