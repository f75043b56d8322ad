// Each ```ts block of the manual is a whole program. It compiles, and unless it is marked `no-run`, runs to its end.
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startCluster } from '../src/cluster/index.ts';
import { run } from './support/programs.ts';

const root = join(import.meta.dirname, '..');
const tool = (name) => join(root, 'node_modules/.bin', name);
const read = (path) => readFileSync(join(root, path), 'utf8');
const manual = ['README.md', ...readdirSync(join(root, 'docs')).map((name) => `docs/${name}`)].filter((path) =>
  path.endsWith('.md'),
);
const blocksOf = (page) => [...read(page).matchAll(/^```ts( no-run)?\n(.*?)^```/gms)];
const programs = manual.flatMap((page) =>
  blocksOf(page).map(([, noRun, code], index) => ({
    file: `${basename(page, '.md')}-${index + 1}.ts`,
    code,
    runs: !noRun,
  })),
);

let folder;
beforeAll(() => {
  folder = mkdtempSync(join(tmpdir(), 'docs-'));
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(root, join(folder, 'node_modules/pinnace'));
  for (const name of ['@types', 'vitest'])
    symlinkSync(join(root, 'node_modules', name), join(folder, 'node_modules', name));
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  for (const { file, code } of programs) writeFileSync(join(folder, file), code);
});
afterAll(() => rmSync(folder, { recursive: true }));

test('the programs of the manual, and the examples, compile', async () => {
  const paths = { pinnace: [`${root}/src/cluster/index.ts`], 'pinnace/*': [`${root}/src/*/index.ts`] };
  const settings = {
    extends: `${root}/tsconfig.json`,
    compilerOptions: { paths },
    include: ['*.ts', `${root}/examples`],
    exclude: [],
  };
  writeFileSync(join(folder, 'compile.json'), JSON.stringify(settings));
  expect(await run(tool('tsc'), ['-p', 'compile.json'], { cwd: folder }).catch(({ stdout }) => stdout)).toBe('');
});

test.for(programs.filter(({ runs }) => runs))('$file runs to its end', async ({ file }) => {
  await using cluster = await startCluster();
  await expect(run(tool('tsx'), [file], { cwd: folder, env: cluster.env, timeoutMs: 60_000 })).resolves.toBeTypeOf(
    'string',
  );
});

test('the example of testing an operator passes', async () => {
  const output = await run(tool('tsx'), ['--test-reporter=tap', 'examples/testing/operator.test.ts'], { cwd: root });
  expect(output).toMatch(/# pass 2\n# fail 0/);
});

test('the code in CONTRIBUTING.md stands so in the file that its first line names', () => {
  const excerpts = blocksOf('CONTRIBUTING.md').map(([, , code]) => /^\/\/ (\S+)\n(.*)/s.exec(code));
  expect(excerpts.length).toBeGreaterThan(2);
  for (const [, path, code] of excerpts) expect(read(path)).toContain(code);
});

test('links between the pages lead somewhere, and the README lists every page', () => {
  const linksOf = (page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]+)[^)]*\)/g)].map(([, to]) => join(dirname(page), to));
  expect([...manual, 'CONTRIBUTING.md'].flatMap(linksOf).filter((path) => !existsSync(join(root, path)))).toEqual([]);
  expect(linksOf('README.md')).toEqual(expect.arrayContaining(manual.slice(1)));
});
