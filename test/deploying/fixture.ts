import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Namespace, PersistentVolume, Pod } from '../../src/api/generated/core-v1.ts';
import { StorageClass } from '../../src/api/generated/storage-v1.ts';
import type { Client } from '../../src/client/client.ts';
import { pinnaceCommand } from '../../tools/lib/cluster-process.ts';
import { pinnace, run } from '../support/programs.ts';
import { writeTestImage } from '../support/test-image.ts';

export interface Target {
  readonly client: Client;
  readonly kubeconfig: string;
  /** For scratch files. */
  readonly folder: string;
}

export const runcPrograms = ['sandbox', 'runc', 'nft', 'busybox'];

/** Runs Pinnace on runc, with the test image in a store of its own in `folder`. */
export async function runcCommand(folder: string) {
  const up = pinnaceCommand(`--runtime runc --image "${await writeTestImage(folder)}"`);
  return `env PINNACE_IMAGE_DIR="${folder}/images" ${up}`;
}

/** A class for a model, with volumes of 64 MiB in `folder`. Real Kubernetes has no provisioner of its own. */
export async function provideVolumes(client: Client, folder: string, model: string, count: number) {
  const labels = { 'juju-storage': model, 'juju-model': model };
  await client.create(
    StorageClass.of({ metadata: { name: model, labels }, provisioner: 'kubernetes.io/no-provisioner' }),
  );
  for (let index = 0; index < count; index++) {
    const hostPath = { path: mkdtempSync(join(folder, 'volume-')) };
    await client.create(
      PersistentVolume.of({
        metadata: { name: `${model}-${index}` },
        spec: { storageClassName: model, capacity: { storage: '64Mi' }, accessModes: ['ReadWriteOnce'], hostPath },
      }),
    );
  }
}

/** The test image ignores SIGTERM. This cuts short the grace period of the namespace's pod, once it is being deleted. */
export async function hurryPod(client: Client) {
  for await (const { object } of client.watch(Pod))
    if (object.metadata.deletionTimestamp) return client.delete(object, { gracePeriodSeconds: 1 });
}

/** The first result of `read` that passes, read again at each notification. */
export async function watchUntil<T>(
  watcher: AsyncIterable<void>,
  read: () => Promise<T>,
  passes: (value: T) => unknown,
) {
  for await (const _ of watcher) {
    const value = await read();
    if (passes(value)) return value;
  }
  throw new Error('the watcher ended');
}

/** Makes a namespace, and gives a client, helm and our command line for it. */
export async function enterNamespace({ client, kubeconfig, folder }: Target, namespace: string) {
  await client.create(Namespace.of({ metadata: { name: namespace } }));
  const env = { KUBECONFIG: kubeconfig, HOME: folder, KUBECACHEDIR: join(folder, 'cache') };
  return {
    env,
    client: client.with({ namespace }),
    cli: (words: string, input = '') =>
      run(process.execPath, [pinnace, ...words.split(' '), '-n', namespace], { env, input }),
    helm: (words: string) => run('helm', [...words.split(' '), '-n', namespace], { env }),
  };
}

/** Writes a chart whose one template is `text`, and gives its path. */
export function writeChart(folder: string, text: string) {
  const chart = mkdtempSync(join(folder, 'chart-'));
  mkdirSync(join(chart, 'templates'));
  writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: sample\nversion: 1.0.0\n');
  writeFileSync(join(chart, 'templates/all.yaml'), text);
  return chart;
}
