import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ConfigMap } from '../../src/api/generated/core-v1.ts';
import { startCluster } from '../../src/cluster/index.ts';
import { pinnaceCommand, startClusterProcess } from '../../tools/lib/cluster-process.ts';
import { cliTest as test } from '../support/cli.ts';
import { needs, run } from '../support/programs.ts';
import { longTest, report, sized } from './form.ts';
import { Mutator } from './fuzz/mutator.ts';
import { configMaps } from './server-process.ts';

const note = (name: string, size: number) =>
  ConfigMap.of({ metadata: { name }, data: { text: name.padEnd(size, 'x') } });

test('a full disk refuses writes clearly, keeps serving reads, and recovers', async ({ folder, skip }) => {
  needs({ skip }, 'sandbox');
  const data = join(folder, 'data');
  mkdirSync(data);
  await run('mount', ['-t', 'tmpfs', '-o', 'size=8m', 'tmpfs', data]);
  const start = () => startClusterProcess(pinnaceCommand('--runtime none'), folder);
  let server = await start();
  try {
    const stored: string[] = [];
    const names = async () =>
      (await server.http.must('GET', configMaps)).json.items
        .map(({ metadata }) => metadata.name)
        .filter((name) => name.startsWith('n'));
    const create = async (name: string) => {
      const reply = await server.http.send('POST', configMaps, note(name, 20_000));
      if (reply.status === 201) stored.push(name);
      return reply;
    };
    for (const round of [0, 1]) {
      writeFileSync(join(data, 'ballast'), Buffer.alloc(2 ** 20));
      let reply = await create(`n${round}`);
      while (reply.status === 201) reply = await create(`n${round}-${stored.length}`);
      expect([reply.status, reply.json.message]).toEqual([
        500,
        expect.stringMatching(/was not stored: .*disk is full/),
      ]);
      expect(await names()).toEqual(stored.toSorted());

      rmSync(join(data, 'ballast'));
      expect((await create(`n${round}-after`)).status).toBe(201);
      await server.stop({ how: round ? 'SIGTERM' : 'SIGKILL', keep: true });
      await run('mount', ['-o', `remount,size=${12 + 4 * round}m`, data]);
      server = await start();
      expect(await names()).toEqual(stored.toSorted());
    }
    report('a full disk', { stored: stored.length });
  } finally {
    await server.stop({ keep: true });
    await run('umount', [data]);
  }
});

const start = (dataDir: string) => startCluster({ dataDir, runtime: 'none', controllers: 'none' });
const listed = ({ client }) => client.list(ConfigMap, { allNamespaces: true });

async function fill(dataDir: string) {
  const cluster = await start(dataDir);
  await Promise.all([...Array(100).keys()].map((index) => cluster.client.create(note(`n${index}`, 100 * index))));
  return listed(cluster).finally(() => cluster.stop());
}

test(
  'a damaged database is reported and left as it is, unless nothing in it has changed',
  longTest,
  async ({ folder }) => {
    const [original, copy, mutator] = [join(folder, 'original'), join(folder, 'copy'), new Mutator('damage')];
    const objects = await fill(original);
    const [good, path] = [readFileSync(join(original, 'state.db')), join(copy, 'state.db')];
    const overwritten = (length: number, byte: number) => {
      const at = mutator.below(good.length - length);
      return Buffer.from(good).fill(byte, at, at + length);
    };
    const damages = [
      () => overwritten(1, mutator.below(256)),
      () => overwritten(4096, 0),
      () => good.subarray(0, mutator.below(good.length)),
      () => overwritten(1 + mutator.below(200), 0xff),
    ];
    const fixed = [Buffer.of(), good.subarray(0, 1), good.subarray(0, 4096)];
    const outcomes = { reported: 0, harmless: 0 };
    for (let round = 0; round < sized(15, 500); round++) {
      rmSync(copy, { recursive: true, force: true });
      cpSync(original, copy, { recursive: true });
      const damaged = fixed[round] ?? damages[round % damages.length]();
      writeFileSync(path, damaged);
      const cluster = await start(copy).catch(({ message }) => message);
      if (typeof cluster === 'string') {
        expect(cluster).toContain(`the database ${path}`);
        expect(readFileSync(path).equals(damaged), `round ${round}: ${cluster}`).toBe(true);
        outcomes.reported++;
      } else {
        expect(await listed(cluster).finally(() => cluster.stop()), `round ${round}`).toEqual(objects);
        outcomes.harmless++;
      }
    }
    report('a damaged database', outcomes);
  },
);

test('a backup takes the place of a database that was lost', async ({ home: { cli, data } }) => {
  const objects = await fill(data);
  await cli('backup', 'file');
  rmSync(join(data, 'state.db'));
  await expect(start(data)).rejects.toThrow('state.db is missing');
  expect(await cli('restore', 'file', '--replace')).toMatchObject({ code: 0 });
  const cluster = await start(data);
  expect(await listed(cluster).finally(() => cluster.stop())).toEqual(objects);
});
