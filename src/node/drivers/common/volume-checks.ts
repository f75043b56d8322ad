import { PinnaceError } from '../../../base/errors.ts';
import { getOwn } from '../../../base/json.ts';

/** The bits of a mode on Linux that give a file's type. */
const typeBits = 0o170000;
const folderType = 0o040000;
const hostPathTypes: Record<string, readonly [noun: string, type: number]> = {
  Directory: ['directory', folderType],
  File: ['file', 0o100000],
  Socket: ['socket file', 0o140000],
  CharDevice: ['character device', 0o020000],
  BlockDevice: ['block device', 0o060000],
};

export function isFolderMode(mode: number): boolean {
  return (mode & typeBits) === folderType;
}

/** `check` is a hostPath's `type`. There is no `mode` if nothing is at the path. */
export function checkHostPath(path: string, check: string, mode = 0): void {
  const [noun, type] = getOwn(hostPathTypes, check.replace('OrCreate', '')) ?? [];
  if (type && (mode & typeBits) !== type)
    throw new PinnaceError(`hostPath type check failed: ${path} is not a ${noun}`);
}

export function plainName(name: string): string {
  if (!/^\w[\w.-]*$/.test(name)) throw new PinnaceError(`"${name}" is not a volume's name`);
  return name;
}
