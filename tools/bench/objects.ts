import type { RawClient } from '../lib/raw-client.ts';
import { until } from '../lib/until.ts';

export const paths = {
  maps: '/api/v1/namespaces/default/configmaps',
  pods: '/api/v1/namespaces/default/pods',
  deployments: '/apis/apps/v1/namespaces/default/deployments',
};

export function configMap(name: string): object {
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name, labels: { app: 'bench' } },
    data: { payload: name.padEnd(1024, 'x') },
  };
}

export function deployment(name: string, replicas: number, nodeSelector: object = { pool: 'bench' }): object {
  const container = {
    name: 'web',
    image: 'example.test/web:1',
    ports: [{ containerPort: 80 }],
    env: [{ name: 'MODE', value: 'bench' }],
    resources: { requests: { cpu: '10m', memory: '16Mi' } },
  };
  const template = {
    metadata: { labels: { app: name } },
    spec: { nodeSelector, tolerations: [{ operator: 'Exists' }], containers: [container] },
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name },
    spec: { replicas, selector: { matchLabels: { app: name } }, template },
  };
}

export function controllersWork(http: RawClient): Promise<unknown> {
  return until('the default service account', () =>
    http.must('GET', '/api/v1/namespaces/default/serviceaccounts/default'),
  );
}

export interface WatchedPod {
  metadata: { name: string };
  spec?: { nodeName?: string };
  status?: { conditions?: { type: string; status: string }[] };
}

/** The names of the pods of `app` that have passed `test`, kept up to date. */
export async function podsThat(http: RawClient, app: string, test: (pod: WatchedPod) => unknown): Promise<Set<string>> {
  const names = new Set<string>();
  await http.watch(`${paths.pods}?labelSelector=app%3D${app}`, '0', (line) => {
    const { object } = JSON.parse(line) as { object: WatchedPod };
    if (test(object)) names.add(object.metadata.name);
  });
  return names;
}

export const isReady = ({ status }: WatchedPod): boolean =>
  status?.conditions?.some(({ type, status: value }) => type === 'Ready' && value === 'True') ?? false;
