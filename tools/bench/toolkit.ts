// The toolkit beside the official client, each in a fresh process.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { pinnaceCommand } from '../lib/cluster-process.ts';
import { inParallel } from '../lib/until.ts';
import { type Benchmark, onCluster } from './benchmark.ts';
import type { Figures } from './measure.ts';
import { configMap, deployment, paths } from './objects.ts';

interface Cost {
  readonly ms: number;
  readonly cpuMs: number;
  readonly peakMiB: number;
  readonly result: unknown;
}

/** `work` is an expression, which is timed. `setUp` runs before it. */
async function costOf(setUp: string, work: string, kubeconfig = ''): Promise<Cost> {
  const program = `${setUp}
    const [began, cpuBefore] = [performance.now(), process.cpuUsage()];
    const result = await ${work};
    const [ms, { user, system }] = [performance.now() - began, process.cpuUsage(cpuBefore)];
    console.log(JSON.stringify({ ms, cpuMs: (user + system) / 1000, peakMiB: process.resourceUsage().maxRSS / 1024, result }));
    process.exit();`;
  const options = { cwd: join(import.meta.dirname, '../..'), env: { ...process.env, KUBECONFIG: kubeconfig } };
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], options);
  return JSON.parse(stdout) as Cost;
}

const importing = (name: string) => async (): Promise<Figures> => {
  const { ms, cpuMs } = await costOf('', `import('${name}').then(() => true)`);
  return { 'import, ms': ms, 'import CPU, ms': cpuMs };
};

export const importTime: Benchmark = {
  pinnace: importing('pinnace/client'),
  'client-node': importing('@kubernetes/client-node'),
};

/** Pods are mostly structure, and these ConfigMaps mostly text. */
const workloads = { Pod: { path: paths.pods, objectOf: pod }, ConfigMap: { path: paths.maps, objectOf: configMap } };
type Workload = keyof typeof workloads;

/** `sync` is timed, and must give the number of objects in the cache. `setUp` has made a client by then. */
const syncing =
  (kind: Workload, setUp: string, sync: string) =>
  (scale: number): Promise<Figures> =>
    onCluster(pinnaceCommand('--runtime none --controllers none --store memory'), async ({ http, kubeconfigPath }) => {
      const { path, objectOf } = workloads[kind];
      const count = Math.round(10_000 * scale);
      await http.must('POST', '/api/v1/namespaces/default/serviceaccounts', { metadata: { name: 'default' } });
      await inParallel(16, count, (index) => http.must('POST', path, objectOf(`object-${index}`)));
      const { ms, cpuMs, peakMiB, result } = await costOf(setUp, sync, kubeconfigPath);
      if (result !== count) throw new Error(`the cache has ${String(result)} of ${count}`);
      const name = `informer of ${count} ${kind}s`;
      return { [`${name}, ms`]: ms, [`${name}, CPU ms`]: cpuMs, [`${name}, peak MiB`]: peakMiB };
    });

export const informer = (kind: Workload): Benchmark => ({
  pinnace: syncing(
    kind,
    `import { ${kind}, connect } from 'pinnace/client';
    import { Manager } from 'pinnace/reconcile';
    const client = await connect();
    let informer;`,
    `(informer = new Manager(client, { name: 'bench', namespace: 'default' }).informers.of(${kind}))
      .synced.then(() => informer.list().length)`,
  ),
  'client-node': syncing(
    kind,
    `import { CoreV1Api, KubeConfig, makeInformer } from '@kubernetes/client-node';
    const config = new KubeConfig();
    config.loadFromDefault();
    const api = config.makeApiClient(CoreV1Api);
    const list = () => api.listNamespaced${kind}({ namespace: 'default' });
    let informer;`,
    `(informer = makeInformer(config, '${workloads[kind].path}', list)).start().then(() => informer.list().length)`,
  ),
});

function pod(name: string): object {
  const { spec } = deployment(name, 1) as { spec: { template: { metadata: object; spec: object } } };
  return { metadata: { ...spec.template.metadata, name }, spec: spec.template.spec };
}
