// An ordinary user is root in a user namespace, where containers' other users are the user's subordinate ids.
import { rm } from 'node:fs/promises';
import { codeOf } from '../base/errors.ts';
import { runProgram } from '../base/process.ts';

export interface UserMapping {
  /** The options of `unshare` that make the namespace. Root needs none. */
  readonly options: readonly string[];
  /** Without subordinate ids, root is the only user and group. */
  readonly hasOtherUsers: boolean;
}

export const subordinateIdsRemedy =
  'Add yourself to /etc/subuid and /etc/subgid, and install newuidmap and util-linux 2.38 or later.';

export function isRoot(): boolean {
  return process.geteuid?.() === 0;
}

export async function userMapping(): Promise<UserMapping> {
  if (isRoot()) return { options: [], hasOtherUsers: true };
  const options = ['--user', '--map-root-user', '--map-auto'];
  return runProgram(['unshare', ...options, 'true']).then(
    () => ({ options, hasOtherUsers: true }),
    () => ({ options: ['--user', '--map-root-user'], hasOtherUsers: false }),
  );
}

/** Removes a folder in which containers' users may own files. */
export async function removeTree(path: string): Promise<void> {
  try {
    // On Windows a file stays busy for a moment after the process that had it open has ended.
    await rm(path, { recursive: true, force: true, maxRetries: process.platform === 'win32' ? 10 : 0 });
  } catch (error) {
    if (process.platform !== 'linux' || isRoot() || !['EACCES', 'EPERM'].includes(codeOf(error) ?? '')) throw error;
    await runProgram(['unshare', ...(await userMapping()).options, 'rm', '-rf', '--', path]);
  }
}
