import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { ConfigMap, Secret } from '../../src/client/index.ts';
import { type Cluster, type ClusterOptions, startCluster } from '../../src/cluster/index.ts';
import { eventually } from '../support/eventually.ts';
import { folderTest as test } from '../support/folder.ts';

const example = join(import.meta.dirname, '../../examples/fleet/copy-config.ts');

async function start(options: ClusterOptions = {}) {
  const cluster = await startCluster({ runtime: 'none', controllers: 'none', ...options });
  onTestFinished(() => cluster.stop());
  return cluster;
}

const expectCopies = (clusters: Cluster[], mode: string | undefined) =>
  eventually(async () => {
    const copies = await Promise.all(clusters.map(({ client }) => client.find(ConfigMap, 'settings')));
    expect(copies.map((copy) => copy?.data?.mode)).toEqual(clusters.map(() => mode));
  });

test('the example keeps a ConfigMap in 20 clusters that join, leave and restart', async ({ folder }) => {
  const hub = await start();
  const publish = (mode: string) =>
    hub.client.apply(
      ConfigMap.of({ metadata: { name: 'settings', labels: { 'example.com/copy': 'yes' } }, data: { mode } }),
    );
  const enrol = async ({ name, kubeconfigPath }: Cluster) =>
    hub.client.apply(
      Secret.of({ metadata: { name }, data: { 'kubeconfig.yaml': await readFile(kubeconfigPath, 'base64') } }),
    );
  // Half of them forget their objects at a restart, and so go back to an earlier resourceVersion.
  const members = await Promise.all(
    Array.from({ length: 20 }, (_, index) =>
      start({ name: `c${index}`, dataDir: join(folder, `c${index}`), store: index % 2 ? 'memory' : 'sqlite' }),
    ),
  );
  await publish('first');
  await Promise.all(members.slice(0, 10).map(enrol));
  const copier = spawn(process.execPath, ['--import=tsx', example], {
    env: hub.env,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  onTestFinished(() => void copier.kill('SIGKILL'));
  const exited = once(copier, 'exit');
  let log = '';
  copier.stderr.on('data', (chunk) => (log += chunk));
  await expectCopies(members.slice(0, 10), 'first');
  await Promise.all(members.slice(10).map(enrol));
  await expectCopies(members, 'first');

  const [leaving, restarting, replaced, steady] = [0, 5, 10, 15].map((first) => members.slice(first, first + 5));
  for (const { name } of leaving) await hub.client.delete(Secret, name);
  await Promise.all([...restarting, ...replaced].map((cluster) => cluster.stop()));
  await publish('second');
  await expectCopies(steady, 'second');

  const restarted = await Promise.all(restarting.map(({ options }) => start(options)));
  const successors = await Promise.all(replaced.map(({ name }) => start({ name })));
  // A restarted one has the same kubeconfig, unless its port was taken meanwhile.
  await Promise.all([...restarted, ...successors].map(enrol));
  const present = [...restarted, ...successors, ...steady];
  await expectCopies(present, 'second');
  await Promise.all(present.map(({ client }) => client.patch(ConfigMap, 'settings', { data: { mode: 'edited' } })));
  await expectCopies(present, 'second');
  await hub.client.delete(ConfigMap, 'settings');
  await expectCopies(present, undefined);
  for (const { client } of leaving) expect(await client.find(ConfigMap, 'settings')).toBeDefined();

  copier.kill('SIGTERM');
  expect(await exited).toEqual([0, null]);
  expect(log).not.toMatch(/Z error |Warning:/);
});
