// Pinnace beside real Kubernetes, through the Kubernetes API alone.
import { setTimeout as sleep } from 'node:timers/promises';
import { type ClusterProcess, pinnaceCommand, upstreamCommand } from '../lib/cluster-process.ts';
import { inParallel, until } from '../lib/until.ts';
import { type Benchmark, onCluster } from './benchmark.ts';
import { type Figures, quantile, timed, usageOf } from './measure.ts';
import { configMap, controllersWork, deployment, paths, podsThat } from './objects.ts';

function besideUpstream(
  work: (cluster: ClusterProcess, scaled: (count: number) => number) => Promise<Figures>,
): Benchmark {
  const on = (command: string) => (scale: number) =>
    onCluster(command, (cluster) => work(cluster, (count) => Math.round(count * scale)));
  return { pinnace: on(pinnaceCommand('--runtime none')), upstream: on(upstreamCommand('full')) };
}

export const start = besideUpstream(async ({ http, began }) => {
  await http.must('POST', paths.maps, configMap('first'));
  return { 'spawn to first write, ms': performance.now() - began };
});

export const idle = besideUpstream(async ({ pid }) => {
  const usageAfter = async (ms: number): Promise<ReturnType<typeof usageOf>> => (await sleep(ms), usageOf(pid));
  // V8 shrinks its heap once, 8 or 16 s after a start. The second span is clear of that.
  const [at5, at15, at20, at30] = [
    await usageAfter(5000),
    await usageAfter(10_000),
    await usageAfter(5000),
    await usageAfter(10_000),
  ];
  return {
    'idle memory, MiB': at15.memoryMiB,
    'idle CPU from 5 to 15 s, ms': at15.cpuMs - at5.cpuMs,
    'idle CPU from 20 to 30 s, ms': at30.cpuMs - at20.cpuMs,
  };
});

export const write = besideUpstream(async ({ http, pid }, scaled) => {
  const count = scaled(10_000);
  const createMs = await timed(() =>
    inParallel(16, count, (index) => http.must('POST', paths.maps, configMap(`map-${index}`))),
  );
  const getMs = await timed(() => inParallel(16, count, (index) => http.must('GET', `${paths.maps}/map-${index}`)));
  const listing = http.must('GET', `${paths.maps}?labelSelector=app%3Dbench`);
  const listMs = await timed(() => listing);
  const { items } = (await listing).json as { items: unknown[] };
  if (items.length !== count) throw new Error(`listed ${items.length} of ${count}`);
  return {
    'creates/s': (count / createMs) * 1000,
    'gets/s': (count / getMs) * 1000,
    [`list ${count}, ms`]: listMs,
    [`memory at ${count}, MiB`]: usageOf(pid).memoryMiB,
  };
});

export const apply = besideUpstream(async ({ http }, scaled) => {
  const count = scaled(1000);
  const headers = { 'content-type': 'application/apply-patch+yaml' };
  const ms = await timed(() =>
    inParallel(16, count, (index) =>
      http.must(
        'PATCH',
        `${paths.deployments}/app-${index}?fieldManager=bench`,
        deployment(`app-${index}`, 0),
        headers,
      ),
    ),
  );
  return { 'Deployment applies/s': (count / ms) * 1000 };
});

export const watch = besideUpstream(async ({ http }, scaled) => {
  const [watchers, count] = [50, scaled(1000)];
  const [sent, delays]: [number[], number[]] = [[], []];
  const { metadata } = (await http.must('GET', paths.maps)).json as { metadata: { resourceVersion: string } };
  const onLine = (line: string): void => {
    const index = /"name":"map-(\d+)"/.exec(line)?.[1];
    if (index) delays.push(performance.now() - (sent[Number(index)] ?? 0));
  };
  await inParallel(watchers, watchers, () =>
    http.watch(`${paths.maps}?labelSelector=app%3Dbench`, metadata.resourceVersion, onLine),
  );
  const ms = await timed(async () => {
    await inParallel(4, count, (index) => {
      sent[index] = performance.now();
      return http.must('POST', paths.maps, configMap(`map-${index}`));
    });
    await until('every event', () => delays.length === watchers * count);
  });
  return { 'watch events/s': (delays.length / ms) * 1000, 'write to watcher p99, ms': quantile(delays, 0.99) };
});

export const rollout = besideUpstream(async ({ http }, scaled) => {
  const pods = scaled(1000);
  const room = { cpu: '32', memory: '128Gi', pods: '110' };
  const node = (name: string): object => ({
    metadata: { name, labels: { pool: 'bench', 'kubernetes.io/hostname': name } },
    status: { capacity: room, allocatable: room, conditions: [{ type: 'Ready', status: 'True' }] },
  });
  await controllersWork(http);
  await inParallel(8, Math.ceil(pods / 50), (index) => http.must('POST', '/api/v1/nodes', node(`node-${index}`)));
  const bound = await podsThat(http, 'web', ({ spec }) => spec?.nodeName);
  const ms = await timed(async () => {
    await http.must('POST', paths.deployments, deployment('web', pods));
    await until('the pods to be bound', () => bound.size >= pods, { seconds: 300 });
  });
  return { [`Deployment to ${pods} bound pods, ms`]: ms };
});

export const namespace = besideUpstream(async ({ http }) => {
  const path = '/api/v1/namespaces/doomed';
  await controllersWork(http);
  await http.must('POST', '/api/v1/namespaces', { metadata: { name: 'doomed' } });
  await inParallel(16, 100, (index) => http.must('POST', `${path}/configmaps`, configMap(`map-${index}`)));
  const ms = await timed(async () => {
    await http.must('DELETE', path);
    await until('the namespace to go', async () => (await http.send('GET', path)).status === 404);
  });
  return { 'delete a namespace of 100 objects, ms': ms };
});
