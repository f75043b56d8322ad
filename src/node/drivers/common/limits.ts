// A container's resources, in the kernel's terms.
import type { ContainerResources, ContainerSpec } from '../../driver.ts';

const cpuPeriodMicros = 100_000;
const minQuotaMicros = 1000;

export interface OciLimits {
  readonly cpu?: { readonly shares: number; readonly quota: number; readonly period: number };
  readonly memory?: { readonly limit: number; readonly swap?: number };
}

/** As the kubelet converts them. -1 is no limit, and pods get no swap. */
export function limitsOf(
  resources: ContainerResources,
  canLimit: Readonly<Record<'cpu' | 'memory' | 'swap', boolean>>,
): OciLimits {
  const { cpuLimitMillis, cpuRequestMillis = cpuLimitMillis ?? 0, memoryLimitBytes } = resources;
  const shares = Math.min(Math.max(Math.floor((cpuRequestMillis * 1024) / 1000), 2), 262_144);
  const quota = cpuLimitMillis ? Math.max((cpuLimitMillis * cpuPeriodMicros) / 1000, minQuotaMicros) : -1;
  const limit = memoryLimitBytes || -1;
  return {
    cpu: canLimit.cpu ? { shares, quota, period: cpuPeriodMicros } : undefined,
    memory: canLimit.memory ? { limit, swap: canLimit.swap ? limit : undefined } : undefined,
  };
}

export function oomScoreOf({ pod, resources }: ContainerSpec, nodeMemoryBytes: number): number {
  if (pod.status?.qosClass === 'Guaranteed') return -997;
  if (pod.status?.qosClass !== 'Burstable') return 1000;
  const share = Math.floor((1000 * (resources.memoryRequestBytes ?? 0)) / nodeMemoryBytes);
  return Math.min(Math.max(1000 - share, 3), 999);
}
