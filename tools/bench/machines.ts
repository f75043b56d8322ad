import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { connect } from '../../src/client/connect.ts';
import { packImage } from '../../src/machines/images/pack.ts';
import { Machine } from '../../src/machines/index.ts';
import { chooseAccelerator } from '../../src/machines/qemu/command-line.ts';
import { buildTinyGuest, guestCommandLine, guestIsUp } from '../../test/support/tiny-guest.ts';
import { pinnaceCommand } from '../lib/cluster-process.ts';
import { type Benchmark, onCluster } from './benchmark.ts';
import { type Figures, timed } from './measure.ts';

const figure = 'machine created to booted, ms';
const image = 'example.test/tiny:1';

async function withGuest(
  work: (files: { kernel: string; initramfs: string }, folder: string) => Promise<Figures>,
): Promise<Figures> {
  const folder = mkdtempSync(join(tmpdir(), 'guest-'));
  try {
    return await work(await buildTinyGuest(folder), folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

async function untilBooted(console: Readable): Promise<void> {
  let shown = '';
  for await (const chunk of console) if ((shown += String(chunk)).includes(guestIsUp)) return;
  throw new Error(`the guest did not boot: ${shown}`);
}

/** The cluster's first machine, which also pays for loading the code. */
async function bootMachine(kubeconfig: string): Promise<Figures> {
  const client = await connect({ kubeconfig });
  const path = await client.pathTo(Machine, { name: 'bench' }, 'log');
  let runningMs = 0;
  const bootedMs = await timed(async () => {
    runningMs = await timed(async () => {
      await client.create(
        Machine.of({ metadata: { name: 'bench' }, spec: { machineClassRef: { name: 'tiny' }, image } }),
      );
      for await (const { object } of client.watch(Machine)) if (object.status?.state === 'Running') break;
    });
    await untilBooted(await client.transport.read({ method: 'GET', path, query: { follow: true } }));
  }).finally(() => client.close());
  return { [figure]: bootedMs, 'machine created to Running, ms': runningMs };
}

/** The same guest on the same kind of machine, with Pinnace and without. */
export const machines: Benchmark = {
  pinnace: () =>
    withGuest(async (parts, folder) => {
      await packImage(join(folder, 'tiny.tar'), { name: image, parts, commandLine: guestCommandLine });
      const command = `env PINNACE_IMAGE_DIR=${folder}/images ${pinnaceCommand(`--runtime runc --image ${folder}/tiny.tar`)}`;
      return onCluster(command, ({ kubeconfigPath }) => bootMachine(kubeconfigPath));
    }),
  'bare QEMU': () =>
    withGuest(async ({ kernel, initramfs }) => {
      const machine = `-machine pc -accel ${chooseAccelerator()} -m 256 -nodefaults -display none -serial stdio`.split(
        ' ',
      );
      const boot = ['-kernel', kernel, '-initrd', initramfs, '-append', guestCommandLine];
      const bootedMs = await timed(async () => {
        const qemu = spawn('qemu-system-x86_64', [...machine, ...boot], { stdio: ['pipe', 'pipe', 'inherit'] });
        await untilBooted(qemu.stdout).finally(() => qemu.kill('SIGKILL'));
      });
      return { [figure]: bootedMs };
    }),
};
