import { mkdir, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { eventually } from '../../../test/support/eventually.ts';
import { serveOnLoopback } from '../../../test/support/faulty-proxy.ts';
import { gatewayTo } from '../../../test/support/fleet.ts';
import { folderTest as test } from '../../../test/support/folder.ts';
import { recordingLog } from '../../../test/support/recording-log.ts';
import { ConfigMap, connect } from '../../client/index.ts';
import { startCluster } from '../../cluster/index.ts';
import {
  ClusterGateway,
  type ClusterSource,
  Fleet,
  fromConfigMaps,
  fromContexts,
  fromDirectory,
  fromGateways,
  proxyClients,
} from '../index.ts';

const bare = { runtime: 'none', controllers: 'none' } as const;

/** It is never listed by the clock, so each change comes from a watch. */
async function started(source: ClusterSource) {
  const log = recordingLog();
  const fleet = new Fleet({ source, log, refreshMs: 0, timeoutMs: 20_000 });
  onTestFinished(() => fleet.stop());
  await fleet.start();
  const namespaces = () => Object.fromEntries(fleet.getAll().map(({ name, client }) => [name, client.namespace]));
  return { fleet, log, comesTo: (wanted: object) => eventually(() => expect(namespaces()).toEqual(wanted)) };
}

/** Gives a function from the contexts' namespaces, by name, to a kubeconfig's text. */
async function kubeconfigWriter() {
  const { kubeconfig } = await serveOnLoopback((_, response) => response.end('ok'));
  return (namespaces: Record<string, string>, users: object[] = []) => {
    const contexts = Object.entries(namespaces).map(([name, namespace]) => ({
      name,
      context: { cluster: 'test', user: 'u', namespace },
    }));
    return JSON.stringify({ ...kubeconfig, contexts, users });
  };
}

test('the files of a folder are followed as they come, change and go', async ({ folder }) => {
  const text = await kubeconfigWriter();
  for (const name of ['a.yaml', '.a.yaml', 'notes.txt']) await writeFile(join(folder, name), text({ test: 'one' }));
  await writeFile(join(folder, 'bad.yaml'), 'contexts: {}');
  const { fleet, comesTo } = await started(fromDirectory(folder, { suffix: '.yaml' }));
  await comesTo({ 'a.yaml': 'one' });
  expect(fleet.failures.get('bad.yaml')?.message).toContain(`${join(folder, 'bad.yaml')}: "contexts" must be a list`);
  await writeFile(join(folder, 'a.yaml'), text({ test: 'two' }));
  await rename(join(folder, 'notes.txt'), join(folder, 'bad.yaml'));
  await comesTo({ 'a.yaml': 'two', 'bad.yaml': 'one' });
  await rm(join(folder, 'a.yaml'));
  await comesTo({ 'bad.yaml': 'one' });
  await expect(started(fromDirectory(join(folder, 'absent')))).rejects.toThrow('cannot list the kubeconfigs in');
});

test('a mounted Secret is followed across the swap of its link', async ({ folder }) => {
  const text = await kubeconfigWriter();
  const mount = async (namespace: string) => {
    await mkdir(join(folder, `..${namespace}`));
    await writeFile(join(folder, `..${namespace}/a`), text({ test: namespace }));
    await symlink(`..${namespace}`, join(folder, '..next'));
    await rename(join(folder, '..next'), join(folder, '..data'));
  };
  await mount('one');
  await symlink('..data/a', join(folder, 'a'));
  const { comesTo } = await started(fromDirectory(folder));
  await mount('two');
  await comesTo({ a: 'two' });
});

test('of the contexts of a kubeconfig only the edited one is rebuilt, and a broken file drops none', async ({
  folder,
}) => {
  const [text, kubeconfig] = [await kubeconfigWriter(), join(folder, 'config')];
  await writeFile(kubeconfig, text({ a: 'one', b: 'one', skipped: 'one' }));
  const { fleet, log, comesTo } = await started(fromContexts({ kubeconfig, filter: ({ name }) => name !== 'skipped' }));
  const a = fleet.getWithName('a');
  await writeFile(kubeconfig, 'contexts: [');
  await eventually(() => expect(log.lines.join('')).toContain('cannot list the clusters'));
  await comesTo({ a: 'one', b: 'one' });
  await writeFile(kubeconfig, text({ a: 'one', b: 'two', c: 'one' }));
  await comesTo({ a: 'one', b: 'two', c: 'one' });
  expect(fleet.getWithName('a')).toBe(a);
});

test('gateways give members and clients that go through the hub', async () => {
  await using hub = await startCluster(bare);
  await using east = await startCluster(bare);
  using client = await connect({ kubeconfig: hub.kubeconfigPath });
  const { fleet, comesTo } = await started(fromGateways(client));
  await client.create(await gatewayTo('east', east));
  const member = await eventually(() => fleet.getConnectedWithName('east'));
  await (await proxyClients(client)).get('east')?.create(ConfigMap.of({ metadata: { name: 'far' } }));
  await eventually(async () => expect(await member.informers.read(ConfigMap, 'far')).toBeDefined());
  expect([await east.client.list(ConfigMap), await client.list(ConfigMap)]).toMatchObject([[{}], []]);
  await client.delete(ClusterGateway, 'east');
  await comesTo({});
  await fleet.stop();
});

test("a hub's kubeconfig may not run a program on this host", async () => {
  await using hub = await startCluster(bare);
  const text = (await kubeconfigWriter())({ test: 'one' }, [{ name: 'u', user: { exec: { command: 'true' } } }]);
  await hub.client.create(ConfigMap.of({ metadata: { name: 'a' }, data: { 'kubeconfig.yaml': text } }));
  const { fleet } = await started(fromConfigMaps(hub.client));
  expect(() => fleet.getWithName('a')).toThrow('"exec" is not allowed here');
  await fleet.stop();
});
