import { readFileSync } from 'node:fs';
import { onTestFinished } from 'vitest';
import { type ClusterProcess, pinnaceCommand, startClusterProcess } from '../../tools/lib/cluster-process.ts';
import { until } from '../../tools/lib/until.ts';

export const configMaps = '/api/v1/namespaces/default/configmaps';

const probe = `--expose-gc --import ${new URL('heap-probe.js', import.meta.url)}`;

/** A bare API server in its own process, which comes back on the same data and port. It stops with the test. */
export async function startServer(flags = '', dir?: string) {
  const command = `env NODE_OPTIONS="${probe}" ${pinnaceCommand(`--runtime none --controllers none ${flags}`)}`;
  let current: ClusterProcess = await startClusterProcess(command, dir);
  let isDown = false;
  const kill = async (keep = true) => {
    if (!isDown || !keep) await current.stop({ how: 'SIGKILL', keep });
    isDown = true;
  };
  onTestFinished(() => kill(false));
  return {
    dir: current.dir,
    kubeconfigPath: `${current.dir}/data/kubeconfig`,
    get http() {
      return current.http;
    },
    log: () => current.log(),
    signal: (name: NodeJS.Signals) => process.kill(current.pid, name),
    /** Its resident memory now, or at its highest. */
    memoryMiB: (field: 'VmRSS' | 'VmHWM' = 'VmRSS') =>
      Math.round(
        Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${current.pid}/status`, 'utf8'))[1]) / 1024,
      ),
    /** What is alive in it. Resident memory also holds garbage, so it rises and falls by half. */
    async heapMiB() {
      const answers = () => [...current.log().matchAll(/^heap: (\d+) MiB$/gm)];
      const { length } = answers();
      process.kill(current.pid, 'SIGUSR2');
      return Number((await until('the size of the heap', () => answers()[length]))[1]);
    },
    cpuSeconds: () => Number(readFileSync(`/proc/${current.pid}/stat`, 'utf8').split(' ')[13]) / 100,
    kill: () => kill(),
    async start() {
      current = await startClusterProcess(command, current.dir);
      isDown = false;
    },
  };
}

export type ServerProcess = Awaited<ReturnType<typeof startServer>>;
