// The toolkit beside the official client, each in a fresh process.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { pinnaceCommand } from '../lib/cluster-process.ts';
import { inParallel } from '../lib/until.ts';
import { type Benchmark, onCluster } from './benchmark.ts';
import type { Figures } from './measure.ts';
import { configMap, paths } from './objects.ts';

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

/** `sync` is the body of a function that resolves with the number of ConfigMaps in its cache. */
const syncing =
  (imports: string, sync: string) =>
  (scale: number): Promise<Figures> =>
    onCluster(pinnaceCommand('--runtime none --controllers none --store memory'), async ({ http, kubeconfigPath }) => {
      const count = Math.round(10_000 * scale);
      await inParallel(16, count, (index) => http.must('POST', paths.maps, configMap(`map-${index}`)));
      const { ms, cpuMs, peakMiB, result } = await costOf(imports, `(async () => {${sync}})()`, kubeconfigPath);
      if (result !== count) throw new Error(`the cache has ${String(result)} of ${count}`);
      return { [`informer of ${count}, ms`]: ms, 'informer CPU, ms': cpuMs, 'informer peak memory, MiB': peakMiB };
    });

export const informer: Benchmark = {
  pinnace: syncing(
    `import { ConfigMap, connect } from 'pinnace/client';
    import { Manager } from 'pinnace/reconcile';`,
    `const informer = new Manager(await connect(), { name: 'bench', namespace: 'default' }).informers.of(ConfigMap);
    await informer.synced;
    return informer.list().length;`,
  ),
  'client-node': syncing(
    `import { CoreV1Api, KubeConfig, makeInformer } from '@kubernetes/client-node';`,
    `const config = new KubeConfig();
    config.loadFromDefault();
    const api = config.makeApiClient(CoreV1Api);
    const informer = makeInformer(config, '${paths.maps}', () => api.listNamespacedConfigMap({ namespace: 'default' }));
    await informer.start();
    return informer.list().length;`,
  ),
};
