import { readdirSync, readFileSync } from 'node:fs';

/** By name, with the unit last. One that ends in `/s` is better when higher, and any other when lower. */
export type Figures = Record<string, number>;

export async function timed(job: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await job();
  return performance.now() - began;
}

export function quantile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))] ?? Number.NaN;
}

/** The kernel counts a process's time in these. */
export const cpuTickMs = 10;

/** Resident memory and CPU time of a process and all its descendants. */
export function usageOf(root: number): { cpuMs: number; memoryMiB: number } {
  const processes = readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      try {
        const stat = readFileSync(`/proc/${pid}/stat`, 'utf8')
          .replace(/^.*\) /s, '')
          .split(' ')
          .map(Number);
        const [parent, userTicks = 0, systemTicks = 0, pages = 0] = [stat[1], stat[11], stat[12], stat[21]];
        return [{ pid: Number(pid), parent, cpuMs: (userTicks + systemTicks) * cpuTickMs, memoryMiB: pages / 256 }];
      } catch {
        return [];
      }
    });
  const tree = processes.filter(({ pid }) => pid === root);
  for (const member of tree) tree.push(...processes.filter(({ parent }) => parent === member.pid));
  return {
    cpuMs: tree.reduce((sum, { cpuMs }) => sum + cpuMs, 0),
    memoryMiB: tree.reduce((sum, { memoryMiB }) => sum + memoryMiB, 0),
  };
}
