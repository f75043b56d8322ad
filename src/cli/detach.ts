import { fork } from 'node:child_process';
import { closeSync, fstatSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import type { DataDirectory } from '../cluster/data-directory.ts';
import { showingProgress } from './progress.ts';

/** Runs the same command line in the background, and returns when that says that it is ready, or fails. */
export async function runDetached(directory: DataDirectory, handover?: object): Promise<void> {
  mkdirSync(directory.path, { recursive: true, mode: 0o700 });
  const log = openSync(directory.log, 'a', 0o600);
  const start = fstatSync(log).size;
  const [, program = '', ...words] = process.argv;
  const child = fork(program, words, { detached: true, stdio: ['ignore', log, log, 'ipc'] });
  closeSync(log);
  if (handover) child.send(handover);

  const answer = new Promise((resolve, reject) =>
    child
      .once('message', resolve)
      .once('error', reject)
      .once('exit', () => resolve(undefined)),
  );
  const greeting = await showingProgress('Starting the cluster', answer);
  process.stderr.write(readFileSync(directory.log).subarray(start));
  child.unref();
  if (greeting) console.log(greeting);
  else process.exitCode = child.exitCode || 1;
}
