import { cpSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { run } from './programs.ts';

/**
 * Debian's kernel, and a first file system that has /busybox, the modules and the given scripts.
 * `flavour` is that of tools/guest-kernel. The script `/load-modules` loads them in order.
 */
export async function buildInitramfs(folder: string, modules: string, scripts: Record<string, string>, flavour = '') {
  const unpacked = (await run(join(import.meta.dirname, '../../tools/guest-kernel'), [flavour])).trim();
  const [version = ''] = readdirSync(join(unpacked, 'lib/modules'));
  const plan = await run('modprobe', ['-d', unpacked, '-S', version, '--show-depends', '--all', ...modules.split(' ')]);
  const files = [...new Set(plan.match(/\S+\.ko\S*/g))];

  const root = join(folder, 'initramfs');
  mkdirSync(root);
  for (const path of [...files, '/bin/busybox']) cpSync(path, join(root, basename(path)), { dereference: true });
  const loader = ['#!/busybox sh', ...files.map((path) => `/busybox insmod /${basename(path)}`)].join('\n');
  for (const [name, text] of Object.entries({ ...scripts, 'load-modules': loader }))
    writeFileSync(join(root, name), text, { mode: 0o755 });
  await run('sh', ['-c', 'find . | cpio --quiet -o -H newc >../initrd'], { cwd: root });
  return { kernel: join(unpacked, 'vmlinuz'), initramfs: join(folder, 'initrd') };
}
