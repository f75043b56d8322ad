import { join } from 'node:path';
import { expect } from 'vitest';
import {
  ConfigMap,
  connect,
  CustomResourceDefinition,
  Deployment,
  kindOf,
  Namespace,
  Pod,
  PodDisruptionBudget,
  retryOnConflict,
  SelfSubjectReview,
} from '../../src/client/index.ts';
import { eventually } from '../support/eventually.ts';
import { simulatedPod } from '../support/pods.ts';
import { kubectlFor, needs, pinnace, run } from '../support/programs.ts';
import { deployment } from '../support/workloads.ts';
import { type Target, targetTest } from './target.ts';

const map = (name: string, data = {}) => ConfigMap.of({ metadata: { name, labels: { name } }, data });

export function clientSuite(target: Target) {
  const test = targetTest(target);

  test('an object is created, changed in each way and deleted', async ({ client }) => {
    const first = await client.create(map('a', { created: 'ü' }));
    await client.update({ ...first, data: { ...first.data, updated: '1' } });
    await client.patch(first, { data: { merged: '1' } });
    await client.patch(first, { data: { strategic: '1' } }, { type: 'strategic' });
    await client.patch(first, [{ op: 'add', path: '/data/json', value: '1' }], { type: 'json' });
    await client.apply(map('a', { applied: '1' }));
    await client.delete(first, { dryRun: true });
    const { data } = await client.get(ConfigMap, 'a');
    expect(data).toEqual({ created: 'ü', updated: '1', merged: '1', strategic: '1', json: '1', applied: '1' });
    await client.delete(first);
    expect(await client.find(ConfigMap, 'a')).toBeUndefined();
  });

  test('refusals have reasons, and warnings are passed on', async ({ client }) => {
    const first = await client.create(map('a'));
    await client.patch(first, { data: { key: 'theirs' } }, { fieldManager: 'other' });
    await expect(client.create(map('a'))).rejects.toMatchObject({ reason: 'AlreadyExists', code: 409 });
    await expect(client.update(first)).rejects.toMatchObject({ reason: 'Conflict' });
    await expect(client.apply(map('a', { key: 'ours' }))).rejects.toMatchObject({ reason: 'Conflict' });
    await expect(client.create(map('A'))).rejects.toMatchObject({ reason: 'Invalid' });
    await expect(client.list(kindOf({ apiVersion: 'absent.test/v1', kind: 'Thing' }))).rejects.toMatchObject({
      reason: 'NotFound',
    });
    const warnings: string[] = [];
    await client.with({ onWarning: (text) => warnings.push(text) }).create({ ...map('b'), odd: 1, öd: 1 });
    expect(warnings).toEqual(['unknown field "odd"', 'unknown field "öd"']);
  });

  test('racing writers all succeed with retryOnConflict', async ({ client }) => {
    await client.create(map('counter', { count: '0' }));
    const raise = async () => {
      const counter = await client.get(ConfigMap, 'counter');
      await client.update({ ...counter, data: { count: String(Number(counter.data?.count) + 1) } });
    };
    await Promise.all(Array.from({ length: 5 }, () => retryOnConflict(raise)));
    expect((await client.get(ConfigMap, 'counter')).data).toEqual({ count: '5' });
  });

  test('lists come in pages, and are deleted by selector', async ({ client }) => {
    for (const name of 'abcde') await client.create(map(name));
    await client.deleteAllOf(ConfigMap, { labelSelector: 'name=c' });
    const pages: string[][] = [];
    for await (const page of client.pages(ConfigMap, { pageSize: 3 }))
      pages.push(page.map(({ kind, metadata }) => `${kind} ${metadata.name}`));
    expect(pages).toEqual([['ConfigMap a', 'ConfigMap b', 'ConfigMap d'], ['ConfigMap e']]);
  });

  test('a watch tells of what exists, and then of each change', async ({ client }) => {
    const first = await client.create(map('a'));
    const seen: string[] = [];
    const done = new AbortController();
    for await (const { type, object } of client.watch(ConfigMap, { signal: done.signal })) {
      seen.push(`${type} ${object.kind} ${object.metadata.name}`);
      if (type === 'ADDED') await client.patch(first, { data: { key: '1' } });
      else if (type === 'MODIFIED') await client.delete(first);
      else done.abort();
    }
    expect(seen).toEqual(['ADDED ConfigMap a', 'MODIFIED ConfigMap a', 'DELETED ConfigMap a']);
  });

  test('status, scale and eviction have their subresources', async ({ client }) => {
    const web = await client.create(deployment('web', { replicas: 1 }));
    await client.updateStatus({ ...web, status: { replicas: 1 } });
    await client.scale(Deployment, 'web', 3);
    expect(await client.get(Deployment, 'web')).toMatchObject({ spec: { replicas: 3 }, status: { replicas: 1 } });

    const pod = await client.create(simulatedPod('guarded'));
    await client.updateStatus({
      ...pod,
      status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
    });
    const budget = await client.create(
      PodDisruptionBudget.of({ metadata: { name: 'all' }, spec: { minAvailable: 1, selector: {} } }),
    );
    await expect(client.evict('guarded')).rejects.toMatchObject({ reason: 'TooManyRequests' });
    await client.delete(budget);
    await eventually(() => client.evict(pod));
    expect(await client.list(Pod)).toEqual([]);
  });

  test('a kind without a type is found by discovery, and keeps its large integers', async ({ client }) => {
    const schema = { openAPIV3Schema: { type: 'object', properties: { size: { type: 'integer' } } } };
    const versions = [{ name: 'v1', served: true, storage: true, schema }];
    const spec = { group: 'toolkit.test', scope: 'Cluster', names: { plural: 'cacti', kind: 'Cactus' }, versions };
    await client.create(CustomResourceDefinition.of({ metadata: { name: 'cacti.toolkit.test' }, spec }));
    const Cactus = kindOf({ apiVersion: 'toolkit.test/v1', kind: 'Cactus' });
    await eventually(() => client.create(Cactus.of({ metadata: { name: 'tall' }, size: 2n ** 62n + 1n })));
    expect((await client.get(Cactus, 'tall')).size).toBe(2n ** 62n + 1n);
    await eventually(async () =>
      expect((await client.discovery.resources()).resources.map(({ plural }) => plural)).toContain('cacti'),
    );
    expect(await client.request({ method: 'GET', path: '/version' })).toMatchObject({ major: '1', minor: '34' });
    const env = { KUBECONFIG: target().kubeconfigPath };
    const kinds = await run(process.execPath, [pinnace, 'types', '--group', 'toolkit.test'], { env });
    expect(kinds).toMatch(/interface Cactus .*size\?: number.*plural: "cacti",\s+namespaced: false/s);
  });

  test("a kubeconfig's user may act as another", async ({ client }) => {
    const kubeconfig = await client.kubeconfig();
    Object.assign(kubeconfig.users?.[0]?.user ?? {}, {
      as: 'guest',
      'as-groups': ['a', 'b'],
      'as-user-extra': { 'x.test/y': ['z'] },
    });
    using guest = await connect({ kubeconfig });
    const { status } = await guest.create(SelfSubjectReview.of({ metadata: {} }));
    expect(status.userInfo).toMatchObject({
      username: 'guest',
      groups: ['a', 'b', 'system:authenticated'],
      extra: { 'x.test/y': ['z'] },
    });
    await expect(guest.list(Namespace)).rejects.toMatchObject({ reason: 'Forbidden' });
  });

  test('kubectl can use the kubeconfig that a client writes', async ({ client, skip }) => {
    needs({ skip }, 'kubectl');
    await client.ready();
    await client.create(map('a'));
    const kubeconfigPath = join(target().kubeconfigPath, '../written');
    await client.writeKubeconfig(kubeconfigPath);
    expect(await kubectlFor({ kubeconfigPath })('get', 'configmaps', '-o', 'name')).toBe('configmap/a\n');
  });
}
