// Containers' cgroups lie below this process's own, so that whatever limits Pinnace also limits its pods.
import { statfs } from 'node:fs/promises';
import type { ContainerUsage } from '../../driver.ts';
import { cgroupMount } from './cgroup-files.ts';
import { planCgroupsV1 } from './cgroups-v1.ts';
import { planCgroupsV2 } from './cgroups-v2.ts';

const cgroup2Magic = 0x63677270;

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

export async function planCgroups(): Promise<CgroupPlan> {
  return (await statfs(cgroupMount)).type === cgroup2Magic ? planCgroupsV2() : planCgroupsV1();
}
