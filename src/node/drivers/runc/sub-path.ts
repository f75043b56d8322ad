// A running container may change a volume while another's subPath is being found in it. So each step is taken from an
// open folder, and what gets mounted is compared with what was checked.
import { constants, mkdir, open, readlink, stat, writeFile, type FileHandle } from 'node:fs/promises';
import { codeOf, PinnaceError } from '../../../base/errors.ts';
import { sh } from '../../../base/shell.ts';
import type { NodeNamespaces } from './node-namespaces.ts';

/** Linux's O_PATH, which opens anything without touching it. */
const pathOnly = 0o10000000;

/** Binds the `subPath` of the volume at the real path `volume` to `target`. Missing folders are made. */
export async function bindSubPath(
  namespaces: NodeNamespaces,
  volume: string,
  subPath: string,
  target: string,
): Promise<void> {
  let reached = await open(namespaces.inside(volume), pathOnly);
  try {
    const { mode } = await reached.stat();
    let realPath = volume;
    for (const name of subPath.split('/').filter(Boolean)) {
      const parent = reached;
      reached = await openOrMake(`${pathOf(parent)}/${name}`, mode & 0o7777);
      await parent.close();
      realPath = await readlink(pathOf(reached));
      if (!`${realPath}/`.startsWith(volume.replace(/\/?$/, '/')))
        throw new PinnaceError(`subPath "${subPath}" leads out of its volume`);
    }

    const checked = await reached.stat();
    await (checked.isDirectory() ? mkdir(target) : writeFile(target, ''));
    await namespaces.shell.run(`mount subPath "${subPath}"`, sh`mount --bind ${realPath} ${target}`);
    const mounted = await stat(namespaces.inside(target));
    if (mounted.dev !== checked.dev || mounted.ino !== checked.ino)
      throw new PinnaceError(`subPath "${subPath}" changed while it was being mounted`);
  } finally {
    await reached.close();
  }
}

async function openOrMake(path: string, mode: number): Promise<FileHandle> {
  try {
    return await open(path, pathOnly);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
  }
  await mkdir(path);
  // Through a handle, since a link may have taken the new folder's place.
  const made = await open(path, constants.O_DIRECTORY | constants.O_NOFOLLOW);
  await made.chmod(mode);
  return made;
}

function pathOf({ fd }: FileHandle): string {
  return `/proc/self/fd/${fd}`;
}
