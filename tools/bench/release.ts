// `pinnace release apply --wait` beside `helm install --wait`: the same manifests on the same cluster, with real pods.
import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { formatYaml } from '../../src/api/yaml.ts';
import { pinnaceCommand } from '../lib/cluster-process.ts';
import { type Benchmark, onCluster } from './benchmark.ts';
import { type Figures, quantile, timed } from './measure.ts';
import { testImage } from './nodes.ts';
import { controllersWork } from './objects.ts';

function application(name: string): object[] {
  const [metadata, labels] = [{ name }, { app: name }];
  const container = { name: 'web', image: 'example.test/busybox:1', envFrom: [{ configMapRef: metadata }] };
  const template = { metadata: { labels }, spec: { containers: [container] } };
  return [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { MODE: 'bench' } },
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: labels, ports: [{ port: 80 }] } },
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: { selector: { matchLabels: labels }, template } },
  ];
}

function writeChart(chart: string): void {
  const documents = ['front', 'back'].flatMap(application).map((object) => formatYaml(object));
  mkdirSync(join(chart, 'templates'), { recursive: true });
  writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: shop\nversion: 1.0.0\n');
  writeFileSync(join(chart, 'templates/all.yaml'), documents.join('---\n'));
}

const installing = (figure: string, program: string, wordsFor: (chart: string) => string[]) => (): Promise<Figures> =>
  onCluster(pinnaceCommand(`--runtime runc --image ${testImage()}`), async ({ http, dir, kubeconfigPath }) => {
    const chart = join(dir, 'chart');
    writeChart(chart);
    await controllersWork(http);
    const env = { ...process.env, KUBECONFIG: kubeconfigPath, KUBECACHEDIR: join(dir, 'cache') };
    const times: number[] = [];
    for (let index = 0; index < 6; index++) {
      const name = `shop-${index}`;
      await http.must('POST', '/api/v1/namespaces', { metadata: { name } });
      times.push(await timed(() => promisify(execFile)(program, [...wordsFor(chart), '-n', name], { env })));
    }
    // The first fills the caches of the tool and of the cluster.
    return { [figure]: quantile(times.slice(1), 0.5) };
  });

const pinnace = join(import.meta.dirname, '../../bin/pinnace.js');

function besideHelm(strategy: string): Benchmark {
  const figure = `install and wait (helm --wait=${strategy}), ms`;
  const ours = (chart: string): string[] => [pinnace, 'release', 'apply', 'shop', '-f', `${chart}/templates`, '--wait'];
  return {
    pinnace: installing(figure, process.execPath, ours),
    helm: installing(figure, 'helm', (chart) => ['install', 'shop', chart, `--wait=${strategy}`]),
  };
}

/** What `--wait` means in Helm 4. */
export const release = besideHelm('watcher');
/** What it means in Helm 3: a look every two seconds. */
export const releaseLegacy = besideHelm('legacy');
