import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { pinnaceCommand, startClusterProcess } from '../../tools/lib/cluster-process.ts';
import { patiently } from '../drivers/test-node.ts';
import { folderTest as test } from '../support/folder.ts';
import { dockerArchive } from '../support/image-archive.ts';
import { programLayer } from '../support/program-layer.ts';
import { kubectlFor, needs, pinnace, run } from '../support/programs.ts';
import { busyboxLayer } from '../support/test-image.ts';

test("a chart's page comes through its Ingress, and its data outlives a kill and a stop", async ({ folder, skip }) => {
  needs({ skip }, 'sandbox', 'runc', 'nft', 'busybox', 'redis-server', 'helm', 'kubectl', 'curl');
  const layers = [await busyboxLayer(), await programLayer('redis-server', 'redis-cli')];
  const image = { names: ['example.test/redis:1'], layers, run: { Cmd: ['httpd', '-f', '-h', '/www'] } };
  await writeFile(join(folder, 'redis.tar'), dockerArchive(image));
  const command = `env PINNACE_IMAGE_DIR="$DIR/images" ${pinnaceCommand(`--runtime runc --image "${folder}/redis.tar"`)}`;
  let cluster = await startClusterProcess(command);
  onTestFinished(() => cluster.stop());
  const restart = async (how: NodeJS.Signals) => {
    await cluster.stop({ how, keep: true });
    cluster = await startClusterProcess(command, cluster.dir);
  };
  const kubectl = kubectlFor(cluster);
  const env = { HOME: folder, KUBECONFIG: cluster.kubeconfigPath };
  const helm = (...words: string[]) => run('helm', [...words, '--timeout=100s'], { env });
  const page = async (query = '') => {
    const port = await kubectl('get', 'ingress/web', '-o=jsonpath={.status.loadBalancer.ingress[0].ports[0].port}');
    return run('curl', ['-sf', '-H', 'Host: guestbook.test', `http://127.0.0.1:${port}/cgi-bin/guests?${query}`]);
  };
  const containers = () => kubectl('get', 'pods', '-l=app', '-o=jsonpath={..containerID}');

  await helm('install', 'book', join(import.meta.dirname, 'guestbook'), '--wait');
  expect(await helm('test', 'book')).toMatch(/Phase: +Succeeded/);
  expect(await page('visitor')).toBe('hook\nvisitor\n');

  const taken = createServer().listen(30_777, '127.0.0.1');
  onTestFinished(() => void taken.close());
  await once(taken, 'listening');
  await kubectl('create', 'service', 'nodeport', 'web-too', '--tcp=80', '--node-port=30777');
  await expect.poll(() => kubectl('events', '--for=service/web-too'), patiently).toContain('the port is taken');
  const [instead = 'none'] = /127\S+(?= instead)/.exec(await kubectl('events', '--for=service/web-too')) ?? [];
  expect(await run(process.execPath, [pinnace, 'status', `--data-dir=${cluster.dir}/data`])).toContain(instead);

  const before = await containers();
  await restart('SIGKILL');
  await expect.poll(page, patiently).toBe('hook\nvisitor\n');
  expect(await containers()).toBe(before);

  await restart('SIGTERM');
  await expect.poll(page, patiently).toBe('hook\nvisitor\n');
  expect(await containers()).not.toBe(before);

  await kubectl('delete', 'pod/redis-0');
  await expect.poll(page, patiently).toBe('hook\nvisitor\n');
});
