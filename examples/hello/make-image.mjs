// Writes the image hello:1 to hello.tar, from server.cjs and the Node.js that runs this. It needs Linux and tar.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

if (process.platform !== 'linux') {
  console.error(`This Node.js is not one for Linux. Use: docker build -t hello:1 "${import.meta.dirname}"`);
  process.exit(1);
}

const work = mkdtempSync(join(tmpdir(), 'hello-'));
const at = (...names) => join(work, ...names);
try {
  // The one layer: Node.js and the libraries that it loads, each where it lies here, and the server.
  const libraries = execFileSync('ldd', [process.execPath], { encoding: 'utf8' }).match(/\/.*(?= \(0x)/g);
  for (const path of [process.execPath, ...libraries]) {
    mkdirSync(dirname(at('root', path)), { recursive: true });
    copyFileSync(path, at('root', path));
  }
  copyFileSync(join(import.meta.dirname, 'server.cjs'), at('root', 'server.cjs'));
  execFileSync('tar', ['-cf', at('layer.tar'), '--owner=0', '--group=0', '-C', at('root'), '.']);

  // The rest is what `docker save` writes.
  const digest = createHash('sha256')
    .update(readFileSync(at('layer.tar')))
    .digest('hex');
  const config = {
    os: 'linux',
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    config: {
      Cmd: [process.execPath, '/server.cjs'],
      Env: [`LD_LIBRARY_PATH=${[...new Set(libraries.map(dirname))].join(':')}`],
    },
    rootfs: { type: 'layers', diff_ids: [`sha256:${digest}`] },
  };
  const manifest = [{ Config: 'config.json', RepoTags: ['hello:1'], Layers: ['layer.tar'] }];
  writeFileSync(at('config.json'), JSON.stringify(config));
  writeFileSync(at('manifest.json'), JSON.stringify(manifest));
  execFileSync('tar', ['-cf', 'hello.tar', '-C', work, 'manifest.json', 'config.json', 'layer.tar']);
  console.log('Wrote hello.tar.');
} finally {
  rmSync(work, { recursive: true });
}
