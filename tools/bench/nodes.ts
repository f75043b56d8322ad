import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { type ClusterProcess, pinnaceCommand, upstreamCommand } from '../lib/cluster-process.ts';
import { until } from '../lib/until.ts';
import { type Benchmark, onCluster } from './benchmark.ts';
import { type Figures, quantile, timed, usageOf } from './measure.ts';
import { controllersWork, deployment, isReady, paths, podsThat } from './objects.ts';

export const testImage = (): string =>
  execFileSync(join(import.meta.dirname, '../test-image'), { encoding: 'utf8' }).trim();

async function runPods({ http, began, pid }: ClusterProcess): Promise<Figures> {
  await controllersWork(http);
  const ready = await podsThat(http, 'bench', isReady);
  const container = {
    name: 'web',
    image: 'example.test/busybox:1',
    command: ['sh', '-c', 'hostname | tr a-z A-Z; exec sleep 600'],
  };
  const run = (names: string[]): Promise<number> =>
    timed(async () => {
      await Promise.all(
        names.map((name) =>
          http.must('POST', paths.pods, {
            metadata: { name, labels: { app: 'bench' } },
            spec: { containers: [container] },
          }),
        ),
      );
      await until('the pods to be ready', () => names.every((name) => ready.has(name)));
    });

  await run(['first']);
  const first = {
    'spawn to first ready pod, ms': performance.now() - began,
    'memory with one pod, MiB': usageOf(pid).memoryMiB,
  };
  const log = async (): Promise<string> =>
    (await http.must('GET', `${paths.pods}/first/log`, undefined, { accept: '*/*' })).text;
  await until('a real container to have run', async () => (await log()).trim() === 'FIRST', { seconds: 5 });
  const singles: number[] = [];
  for (let index = 0; index < 7; index++) singles.push(await run([`single-${index}`]));
  const burst = await run(Array.from({ length: 20 }, (_, index) => `burst-${index}`));
  return { ...first, 'pod created to ready, ms': quantile(singles, 0.5), '20 pods at once, ms': burst };
}

/** Real containers, beside upstream's kubelet and containerd. */
export const pods: Benchmark = {
  pinnace: () => onCluster(pinnaceCommand(`--runtime runc --image ${testImage()}`), runPods),
  upstream: () => onCluster(upstreamCommand('node'), runPods),
};

const simulate = (nodes: number) => (): Promise<Figures> =>
  onCluster(pinnaceCommand(`--runtime simulated --nodes ${nodes}`), async ({ http, began, pid }) => {
    const ready = await podsThat(http, 'web', isReady);
    await http.must('POST', paths.deployments, deployment('web', 10 * nodes, {}));
    await until('the pods to be ready', () => ready.size >= 10 * nodes, { seconds: 300, everyMs: 20 });
    return {
      'spawn to ten ready pods a node, ms': performance.now() - began,
      'memory with ten pods a node, MiB': usageOf(pid).memoryMiB,
    };
  });

/** How the cost grows with ten times the nodes and pods. */
export const simulated: Benchmark = { '100 nodes': simulate(100), '1000 nodes': simulate(1000) };
