// Containers' cgroups lie below this process's own, so that whatever limits Pinnace also limits its pods.
import { statfs } from 'node:fs/promises';
import type { ContainerResources, ContainerUsage } from '../../driver.ts';
import { cgroupMount } from './cgroup-files.ts';
import { planCgroupsV1 } from './cgroups-v1.ts';
import { planCgroupsV2 } from './cgroups-v2.ts';

const cgroup2Magic = 0x63677270;
const cpuPeriodMicros = 100_000;
const minQuotaMicros = 1000;

/** Where one container's cgroup is. It is saved, since the next run of Pinnace may be in another cgroup. */
export interface ContainerCgroup {
  /** As the OCI configuration names it. */
  readonly path: string;
  readonly memoryFolder: string;
  readonly cpuFolder: string;
}

export interface Cgroups {
  readonly version: 1 | 2;
  /** Ours, below which the containers' are made. */
  readonly root: string;
  readonly canLimit: { readonly cpu: boolean; readonly memory: boolean; readonly swap: boolean };
  /** Nothing where we may make no cgroup. */
  place(name: string): ContainerCgroup | undefined;
  usage(cgroup: ContainerCgroup): Promise<ContainerUsage>;
  sawOomKill(cgroup: ContainerCgroup): Promise<boolean>;
}

export interface CgroupPlan {
  /** The command through which the node's shell is to be started, if any. */
  readonly launcher: readonly string[];
  claim(shellPid: number): Promise<Cgroups>;
}

export interface OciLimits {
  readonly cpu?: { readonly shares: number; readonly quota: number; readonly period: number };
  readonly memory?: { readonly limit: number; readonly swap?: number };
}

export async function planCgroups(): Promise<CgroupPlan> {
  return (await statfs(cgroupMount)).type === cgroup2Magic ? planCgroupsV2() : planCgroupsV1();
}

/** As the kubelet converts them. -1 is no limit, and pods get no swap. */
export function limitsOf(resources: ContainerResources, canLimit: Cgroups['canLimit']): OciLimits {
  const { cpuLimitMillis, cpuRequestMillis = cpuLimitMillis ?? 0, memoryLimitBytes } = resources;
  const shares = Math.min(Math.max(Math.floor((cpuRequestMillis * 1024) / 1000), 2), 262_144);
  const quota = cpuLimitMillis ? Math.max((cpuLimitMillis * cpuPeriodMicros) / 1000, minQuotaMicros) : -1;
  const limit = memoryLimitBytes || -1;
  return {
    cpu: canLimit.cpu ? { shares, quota, period: cpuPeriodMicros } : undefined,
    memory: canLimit.memory ? { limit, swap: canLimit.swap ? limit : undefined } : undefined,
  };
}
