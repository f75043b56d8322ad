import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { cliTest as test } from '../../test/support/cli.ts';
import { completionsOf } from './commands/completion.ts';
import { createProgram } from './program.ts';

test.for([
  [['stauts'], 64, /^pinnace: unknown command 'stauts'\n\(Did you mean status\?\)/],
  [['image', 'lst'], 64, /Did you mean list\?/],
  [['up', '--detahc'], 64, /Did you mean --detach\?/],
  [['up', '--runtime', 'podman'], 64, /choices are auto, runc/],
  [['logs', '--name', 'absent'], 3, /^pinnace: there is no cluster in .*absent. Start one with "pinnace up".\n$/],
  [['logs', '-v'], 3, /\n +at /],
])('pinnace %j says what is wrong', async ([words, code, message], { home: { cli } }) => {
  expect(await cli(...words)).toEqual({ code, stdout: '', stderr: expect.stringMatching(message) });
});

test('a cluster is listed, and gives its kubeconfig and its log', async ({ home }) => {
  const { data, cli, up, start } = home;
  const json = async (...words) => JSON.parse((await cli(...words, '-o', 'json')).stdout);
  expect(await json('list')).toEqual([]);
  const { server, kubeconfig } = JSON.parse((await up('--kubeconfig', 'own', '-o', 'json')).stdout);
  expect(await json('list')).toMatchObject([{ name: 'default', state: 'running', server }]);
  expect((await cli('kubeconfig')).stdout).toBe(readFileSync(kubeconfig, 'utf8'));
  await cli('kubeconfig', '--merge');
  expect(readFileSync(home.kubeconfig, 'utf8')).toContain(server);

  appendFileSync(join(data, 'log'), 'one\ntwo\n');
  const logs = start('logs', '--tail', '1', '--follow');
  await logs.prints(/two/);
  appendFileSync(join(data, 'log'), 'three\n');
  await cli('down');
  expect(await logs.ended).toMatchObject({ code: 0, stdout: 'two\nthree\n' });
  expect((await cli('list')).stdout).toMatch(/^NAME .*\ndefault +stopped +none\n$/);
});

test('a reader that has left is no error', async ({ home: { start } }) => {
  const { child, ended } = start('completion', 'bash');
  child.stdout.destroy();
  expect(await ended).toMatchObject({ code: 0, stderr: '' });
});

test.for([
  ['kubec', ['kubeconfig']],
  ['run', ['run']],
  ['help kubec', ['kubeconfig']],
  ['-v image l', ['load', 'list']],
  ['up --deta', ['--detach']],
  ['up --name image --runtime s', ['simulated']],
  ['up --runtime=s', ['--runtime=simulated']],
  ['up --runtime = s', ['simulated']],
  ['completion ', ['bash', 'zsh', 'fish']],
  ['up --image ', []],
  ['run -- make --', []],
])('"%s" completes to %j', async ([line, expected]) => {
  expect(await completionsOf(createProgram(), line.split(' '))).toEqual(expected);
});
