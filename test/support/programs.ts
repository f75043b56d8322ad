import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';

export const pinnace = join(import.meta.dirname, '../../bin/pinnace.js');

export function findProgram(name: string) {
  return [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/sbin']
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}

/** Why a test cannot run here, if it cannot. `sandbox` stands for running inside tools/sandbox. */
export function missing(...programs: string[]) {
  const absent = programs.find((name) => (name === 'sandbox' ? !process.env.IN_SANDBOX : !findProgram(name)));
  const reason = absent && (absent === 'sandbox' ? 'it runs only inside tools/sandbox' : `${absent} is not on PATH`);
  if (reason && process.env.PINNACE_SKIP_NOTHING) throw new Error(`this test may not be skipped, but ${reason}`);
  return reason;
}

/** Skips the test, with the reason, where a program is missing. */
export function needs({ skip }: { skip: (reason: string) => void }, ...programs: string[]) {
  const reason = missing(...programs);
  if (reason) skip(reason);
}

/** Runs a program to its end, and gives its output. A failure throws with what it wrote to standard error. */
export async function run(
  program: string,
  words: string[],
  { input = '', env = {}, cwd = process.cwd(), timeoutMs = 150_000 } = {},
) {
  const running = promisify(execFile)(program, words, {
    env: { ...process.env, ...env },
    cwd,
    maxBuffer: 1 << 28,
    timeout: timeoutMs,
  });
  running.child.stdin?.on('error', () => {}).end(input);
  return (await running).stdout;
}

/** kubectl for one cluster: `await kubectl('get', 'pods')`. */
export function kubectlFor({ kubeconfigPath }: { kubeconfigPath: string }) {
  return (...words: string[]) =>
    run('kubectl', ['--kubeconfig', kubeconfigPath, '--cache-dir', `${kubeconfigPath}.cache`, ...words]);
}
