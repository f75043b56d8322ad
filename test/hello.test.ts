import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect } from 'vitest';
import { cliTest as test } from './support/cli.ts';
import { needs, pinnace, run } from './support/programs.ts';

test('the commands of examples/hello serve a page from a container', async ({ home, skip }) => {
  needs({ skip }, 'sandbox', 'kubectl', 'runc', 'curl');
  const [cwd, bin] = [join(home.folder, 'hello'), join(home.folder, 'bin')];
  cpSync(join(import.meta.dirname, '../examples/hello'), cwd, { recursive: true });
  mkdirSync(bin);
  symlinkSync(pinnace, join(bin, 'pinnace'));
  const [, commands] = /```sh\n(.*?)```/s.exec(readFileSync(join(cwd, 'README.md'), 'utf8'));
  const env = { ...home.env, HOME: home.folder, PATH: [bin, process.env.PATH].join(delimiter) };

  const output = await run('sh', ['-ec', commands.replace('pinnace delete', 'pinnace status --name hello; $&')], {
    cwd,
    env,
  }).catch(async (error) => {
    await home.cli('delete', '--name', 'hello');
    throw error;
  });
  expect(output).toMatch(
    /runtime: runc.*<h1>Hello from the pod hello-\w+-\w+<\/h1>.*Port: +127.0.0.1:30080\/TCP NodePort .*Deleted /s,
  );
});
