// The image that system tests run, built from Debian's busybox-static.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runProgram } from '../../src/base/process.ts';
import { dockerArchive, tarOf, type TarItem } from './image-archive.ts';

/** Serves /www on port 80 unless it is given a command. It is also tagged 2. */
export const testImage = 'example.test/busybox:1';
const busybox = '/bin/busybox';

export async function busyboxLayer(): Promise<Buffer> {
  const applets = (await runProgram([busybox, '--list'])).split('\n').filter((name) => name && name !== 'busybox');
  return tarOf([
    ...['bin', 'etc', 'www'].map((path): TarItem => ({ path, type: 'Directory' })),
    { path: 'tmp', type: 'Directory', mode: 0o1777 },
    { path: 'bin/busybox', mode: 0o755, content: await readFile(busybox) },
    ...applets.map((name): TarItem => ({ path: `bin/${name}`, type: 'SymbolicLink', linkpath: 'busybox' })),
    { path: 'etc/passwd', content: 'root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n' },
    { path: 'etc/group', content: 'root:x:0:\nnogroup:x:65534:\n' },
    { path: 'www/index.html', content: 'hello\n' },
  ]);
}

/** Writes an archive for `--image` into `folder`, and gives its path. */
export async function writeTestImage(folder: string): Promise<string> {
  const layers = [await busyboxLayer()];
  const run = (...Cmd: string[]) => ({ Env: ['PATH=/bin'], Cmd });
  const path = join(folder, 'busybox.tar');
  await writeFile(
    path,
    dockerArchive(
      { names: [testImage, 'example.test/busybox:2'], layers, run: run('httpd', '-f', '-h', '/www') },
      { names: ['example.test/pause:1'], layers, run: run('sleep', '2147483647') },
    ),
  );
  return path;
}
