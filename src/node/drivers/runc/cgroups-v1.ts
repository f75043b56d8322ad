import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { cgroupMount, cgroupsOf, isWritable, readCgroupFile, readCounter } from './cgroup-files.ts';
import type { CgroupPlan, Cgroups } from './cgroups.ts';

export async function planCgroupsV1(): Promise<CgroupPlan> {
  const [own, mounts] = await Promise.all([cgroupsOf(process.pid), readFile('/proc/self/mountinfo', 'utf8')]);
  const folderOf = (controller: string): string => {
    // In a container, what is mounted may be only a branch of the hierarchy.
    const mountLine = new RegExp(`^\\S+ \\S+ \\S+ (\\S+) (\\S+) .* - cgroup \\S+ \\S*\\b${controller}\\b`, 'm');
    const [, branch = '/', mountPoint = join(cgroupMount, controller)] = mountLine.exec(mounts) ?? [];
    return join(mountPoint, relative(branch, own.get(controller) ?? '/'));
  };
  const [memory, cpu, cpuAccounts] = [folderOf('memory'), folderOf('cpu'), folderOf('cpuacct')];
  const [ownsMemory, ownsCpu] = await Promise.all([isWritable(memory), isWritable(cpu)]);

  const cgroups: Cgroups = {
    version: 1,
    root: own.get('memory') ?? '/',
    canLimit: { memory: ownsMemory, cpu: ownsCpu, swap: existsSync(join(memory, 'memory.memsw.limit_in_bytes')) },
    // runc puts a relative path below its own cgroup in each hierarchy.
    place: (name) =>
      ownsMemory || ownsCpu
        ? { path: name, memoryFolder: join(memory, name), cpuFolder: join(cpuAccounts, name) }
        : undefined,
    async usage({ memoryFolder, cpuFolder }) {
      const [cpuNanos, used, reclaimable] = await Promise.all([
        readCgroupFile(cpuFolder, 'cpuacct.usage'),
        readCgroupFile(memoryFolder, 'memory.usage_in_bytes'),
        readCounter(memoryFolder, 'memory.stat', 'total_inactive_file'),
      ]);
      return { cpuNanos: Number(cpuNanos), memoryBytes: Math.max(0, Number(used) - reclaimable) };
    },
    sawOomKill: async ({ memoryFolder }) => (await readCounter(memoryFolder, 'memory.oom_control', 'oom_kill')) > 0,
  };
  return { launcher: [], claim: async () => cgroups };
}
