// The files behind volumes and empty disks. A file's name tells its format, since a guest can write any header.
import { constants, existsSync } from 'node:fs';
import { chmod, copyFile, mkdir, open, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { PinnaceError } from '../../base/errors.ts';
import type { BootImage } from '../images/boot-image.ts';
import type { DiskFile } from './qcow2.ts';

const formats = ['raw', 'qcow2'] as const;

export function wholeSectors(sizeBytes: number): number {
  return Math.ceil(sizeBytes / 512) * 512;
}

/** The file takes room only as it is written. One that exists never shrinks. */
export async function growRawDisk(path: string, sizeBytes: number): Promise<void> {
  if (!Number.isSafeInteger(sizeBytes)) throw new PinnaceError(`a disk of ${sizeBytes} bytes is too large`);
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  const file = await open(path, constants.O_RDWR | constants.O_CREAT, 0o600);
  try {
    if ((await file.stat()).size < sizeBytes) await file.truncate(wholeSectors(sizeBytes));
  } finally {
    await file.close();
  }
}

export class VolumeFiles {
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  find(id: string): DiskFile | undefined {
    return formats.map((format) => ({ format, path: this.#path(id, format) })).find(({ path }) => existsSync(path));
  }

  /** A copy of a qcow2 disk gets its size when it is plugged in. */
  async create(id: string, sizeBytes: number, content?: BootImage['rootDisk']): Promise<void> {
    const [draft, format] = [this.#path(id, 'draft'), content?.format ?? 'raw'];
    if (content && content.sizeBytes > sizeBytes)
      throw new PinnaceError(
        `the image's disk has ${content.sizeBytes} bytes, and the volume only ${sizeBytes}. Raise resources.storage.`,
      );
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    await rm(draft, { force: true });
    if (content) await copyFile(content.path, draft, constants.COPYFILE_FICLONE).then(() => chmod(draft, 0o600));
    if (format === 'raw') await growRawDisk(draft, sizeBytes);
    await rename(draft, this.#path(id, format));
  }

  async remove(id: string): Promise<void> {
    await Promise.all([...formats, 'draft'].map((ending) => rm(this.#path(id, ending), { force: true })));
  }

  #path(id: string, ending: string): string {
    return join(this.#folder, `${id}.${ending}`);
  }
}
