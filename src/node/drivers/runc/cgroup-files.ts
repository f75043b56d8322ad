import { access, constants, readFile } from 'node:fs/promises';
import { join } from 'node:path';

export const cgroupMount = '/sys/fs/cgroup';

/** A process's cgroup by controller. That of cgroup v2 has the empty name. */
export async function cgroupsOf(pid: number): Promise<Map<string, string>> {
  const lines = (await readFile(`/proc/${pid}/cgroup`, 'utf8')).matchAll(/^\d+:([^:]*):(.*)$/gm);
  return new Map([...lines].flatMap(([, names = '', path = '']) => names.split(',').map((name) => [name, path])));
}

/** Empty once the cgroup has gone. */
export function readCgroupFile(folder: string, file: string): Promise<string> {
  return readFile(join(folder, file), 'utf8').catch(() => '');
}

/** One line's number in a file of `key value` lines, or 0. */
export async function readCounter(folder: string, file: string, key: string): Promise<number> {
  return Number(new RegExp(`^${key} (\\d+)$`, 'm').exec(await readCgroupFile(folder, file))?.[1] ?? 0);
}

export function isWritable(path: string): Promise<boolean> {
  return access(path, constants.W_OK).then(
    () => true,
    () => false,
  );
}
