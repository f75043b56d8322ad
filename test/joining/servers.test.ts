// Servers that share an etcd each have nodes of their own.
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { Endpoints, Node, PersistentVolumeClaim, Pod } from '../../src/api/generated/core-v1.ts';
import { isPodReady } from '../../src/api/pods.ts';
import { startCluster } from '../../src/cluster/index.ts';
import { startEtcd } from '../support/etcd.ts';
import { folderTest as test } from '../support/folder.ts';
import { simulatedPod } from '../support/pods.ts';
import { needs } from '../support/programs.ts';

const patiently = { timeout: 60_000, interval: 200 };

test("each server keeps its own nodes' names, and reaches the other's", async ({ folder, skip }) => {
  needs({ skip }, 'etcd');
  const etcd = await startEtcd();
  onTestFinished(etcd.stop);
  async function start(name: string) {
    const cluster = await startCluster({
      dataDir: join(folder, name),
      store: etcd.url as `etcd://${string}`,
      nodes: 2,
    });
    onTestFinished(() => cluster.stop());
    return cluster;
  }
  const servers = await Promise.all([start('a'), start('b')]);
  const [{ client }, second] = servers;
  const nodes = await client.list(Node);
  expect(nodes.map(({ metadata }) => metadata.name)).toEqual(['node-1', 'node-2', 'node-3', 'node-4']);
  expect(new Set(nodes.map(({ spec }) => spec.podCIDR)).size).toBe(4);

  const endpoints = await client.get(Endpoints, 'kubernetes');
  for (const [index, { nodes: own }] of servers.entries()) {
    const { name } = own[0];
    const spec = { accessModes: ['ReadWriteOnce' as const], resources: { requests: { storage: '1Mi' } } };
    await client.create(PersistentVolumeClaim.of({ metadata: { name }, spec }));
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: name } }];
    const pod = simulatedPod(name, { nodeSelector: { 'kubernetes.io/hostname': name }, volumes });
    await expect.poll(() => client.create(pod), patiently).toBeDefined();
    await expect.poll(async () => isPodReady(await client.get(Pod, name)), patiently).toBe(true);
    const path = `/api/v1/nodes/${name}/proxy/stats/summary`;
    expect(await servers[1 - index].client.request({ method: 'GET', path })).toMatchObject({
      pods: [{ podRef: { name } }],
    });
  }

  // Only one of them writes the endpoints, or they would take turns for ever.
  expect(await second.client.get(Endpoints, 'kubernetes')).toEqual(endpoints);
  await second.stop();
  const again = await start('b');
  expect(again.nodes.map(({ name }) => name).sort()).toEqual(second.nodes.map(({ name }) => name).sort());
  await Promise.all([servers[0].stop(), again.stop()]);
});
