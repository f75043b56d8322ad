// A program that was written against a release keeps working. So a line of these reports may be added, with
// `vitest --update`, but never be removed or changed in a way that breaks its users.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import packageJson from '../../package.json' with { type: 'json' };
import { createProgram } from '../../src/cli/program.ts';
import { run } from '../support/programs.ts';
import { exportsOf } from './declarations.ts';

const root = join(import.meta.dirname, '../..');

test('the exports are those of the report', async () => {
  const types = mkdtempSync(join(tmpdir(), 'types-'));
  onTestFinished(() => rmSync(types, { recursive: true }));
  await run(join(root, 'node_modules/.bin/tsc'), ['-p', 'tsconfig.build.json', '--removeComments', '--outDir', types], {
    cwd: root,
  });
  const report = Object.entries(packageJson.exports).flatMap(([entry, target]) => {
    const [path] = /(?<=dist\/types\/)[^"]+/.exec(JSON.stringify(target)) ?? [];
    const exported = path ? [...exportsOf(join(types, path))].sort(([a], [b]) => (a < b ? -1 : 1)) : [];
    return path ? [`# ${join('pinnace', entry)}\n\n${exported.map(([, text]) => text).join('\n')}\n`] : [];
  });
  await expect(report.join('\n')).toMatchFileSnapshot('fixtures/exports.txt');
});

test('the commands and flags are those of the report', async () => {
  const linesOf = (command, before) => {
    const words = `${before}${command.name()}`;
    const operands = command.registeredArguments.map((each) =>
      each.required ? ` <${each.name()}>` : ` [${each.name()}]`,
    );
    const flags = command.options.map(({ flags }) => `${words} ${flags}`);
    return [words + operands.join(''), ...flags, ...command.commands.flatMap((below) => linesOf(below, `${words} `))];
  };
  await expect(`${linesOf(createProgram(), '').sort().join('\n')}\n`).toMatchFileSnapshot('fixtures/commands.txt');
});
