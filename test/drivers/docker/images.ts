import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { createLog } from '../../../src/base/log.ts';
import { Engine } from '../../../src/node/drivers/docker/engine/client.ts';
import { buildFromBase, helperImage } from '../../../src/node/drivers/docker/helper-image.ts';
import { engineImages } from '../../../src/node/drivers/docker/images.ts';
import type { TestEngine } from '../../support/docker-engine.ts';
import { folderTest as test } from '../../support/folder.ts';
import { dockerArchive, tarOf } from '../../support/image-archive.ts';
import { needs } from '../../support/programs.ts';
import { busyboxLayer, testImage } from '../../support/test-image.ts';
import { never, patiently } from '../test-node.ts';

/** The user `user` with the password `secret`. */
const passwords = 'user:$2y$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW';

export function imageCases(engineOf: () => TestEngine): void {
  function connect() {
    const client = new Engine({ address: engineOf().address });
    onTestFinished(() => client.disconnect());
    return { client, images: engineImages(client) };
  }

  test("a pull uses the pod's credentials", async ({ skip }) => {
    needs({ skip }, 'docker-registry');
    const [engine, { images }, registry] = [engineOf(), connect(), '127.0.0.1:5000'];
    const config = {
      version: 0.1,
      storage: { inmemory: {} },
      auth: { htpasswd: { realm: 'test', path: '/run/passwords' } },
      http: { addr: registry },
    };
    const pid =
      await engine.shell(`echo '${passwords}' >/run/passwords; echo '${JSON.stringify(config)}' >/run/registry.yml
      docker-registry serve /run/registry.yml >/dev/null 2>&1 & echo $!`);
    onTestFinished(() => void process.kill(Number(pid)));
    const name = `${registry}/private:1`;
    await expect
      .poll(() => engine.docker('login', '-u', 'user', '-p', 'secret', registry), patiently)
      .toContain('Succeeded');
    for (const words of [
      ['tag', testImage, name],
      ['push', name],
      ['rmi', name],
      ['logout', registry],
    ])
      await engine.docker(...words);

    const pull = (...tried: string[]) =>
      images.pull(name, {
        credentials: tried.map((password) => ({ registry, username: 'user', password })),
        signal: never,
      });
    await expect(pull('wrong')).rejects.toThrow(/failed to pull and unpack image .*unauthorized/);
    expect((await pull('wrong', 'secret')).names).toContain(name);
  });

  test('an archive that is missing, a folder or cut short is refused by name', async ({ folder }) => {
    const { images } = connect();
    const path = join(folder, 'short.tar');
    await expect(images.load(path)).rejects.toThrow(`${path}: no such file`);
    await expect(images.load(folder)).rejects.toThrow('it is a folder');
    await writeFile(path, dockerArchive({ names: ['short:1'], layers: [await busyboxLayer()] }).subarray(0, 100_000));
    await expect(images.load(path)).rejects.toThrow('cut short');
  });

  test('the helper image can be built on a base, and keeps no label of the cluster', async ({ folder }) => {
    const [engine, { client, images }] = [engineOf(), connect()];
    const apk = tarOf([{ path: 'bin/apk', mode: 0o755, content: '#!/bin/sh\necho "$@" >/installed\n' }]);
    const base = { names: ['example.test/base:1'], layers: [await busyboxLayer(), apk], run: { Env: ['PATH=/bin'] } };
    await writeFile(join(folder, 'base.tar'), dockerArchive(base));
    await images.load(join(folder, 'base.tar'));
    const usual = await engine.docker('images', '--quiet', helperImage);
    onTestFinished(async () => {
      await engine.docker(...(usual ? ['tag', usual, helperImage] : ['rmi', helperImage]));
    });

    await buildFromBase(
      { engine: client, log: createLog('error'), labels: { 'pinnace.cluster': 'builder' } },
      'example.test/base:1',
    );
    expect(await engine.docker('run', '--rm', helperImage, 'cat', '/installed')).toMatch(/^add .*nodejs nftables/);
    expect(await engine.docker('inspect', '--format={{.Config.Labels}}', helperImage)).not.toContain('builder');
  });
}
