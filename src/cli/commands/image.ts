// The image store is shared by all of a user's runc clusters, so these commands need none to be running.
import { compareText } from '../../base/collections.ts';
import { PinnaceError } from '../../base/errors.ts';
import type { Image } from '../../node/driver.ts';
import { shortDigest } from '../../node/images/digest.ts';
import { loadArchive } from '../../node/images/load.ts';
import { pruneImages, removeImage, tagsOf, type Removal } from '../../node/images/prune.ts';
import { pullImage } from '../../node/images/pull.ts';
import { ImageStore, type TransferOptions } from '../../node/images/store.ts';
import { formatBytes, LayerDisplay } from '../progress.ts';
import { formatTable } from '../table.ts';

export async function load(archives: readonly string[]): Promise<void> {
  for (const archive of archives) {
    const images = await transfer((options) => loadArchive(new ImageStore(), archive, options));
    for (const image of images) console.log(`Loaded ${labelOf(image)}`);
  }
}

export async function pull(names: readonly string[]): Promise<void> {
  for (const name of names) {
    const { id } = await transfer((options) => pullImage(new ImageStore(), name, options));
    console.log(`Pulled ${name} (${shortDigest(id)})`);
  }
}

export async function list({ json }: { json?: boolean }): Promise<void> {
  const images = await new ImageStore().list();
  if (json) return console.log(JSON.stringify(images, undefined, 2));
  const rows = images.flatMap((image) => {
    const [name = '<none>', ...others] = tagsOf(image).length > 0 ? tagsOf(image) : image.names;
    return [name, ...others].map((each) => [each, shortDigest(image.id), formatBytes(image.sizeBytes)] as const);
  });
  console.log(formatTable([['NAME', 'ID', 'SIZE'], ...rows.sort(([a], [b]) => compareText(a, b))]));
}

export async function remove(names: readonly string[]): Promise<void> {
  for (const name of names) {
    const removal = await removeImage(new ImageStore(), name);
    if (removal.images.length > 0) report(removal);
    else console.log(`Untagged ${name}`);
  }
}

export async function prune(flags: { all?: boolean }): Promise<void> {
  report(await pruneImages(new ImageStore(), flags));
}

/** Shows progress, and lets an interrupted transfer clean up. */
async function transfer<T>(work: (options: TransferOptions) => Promise<T>): Promise<T> {
  const display = new LayerDisplay(process.stderr);
  const interruption = new AbortController();
  const interrupt = (): void => interruption.abort(new PinnaceError('interrupted'));
  process.once('SIGINT', interrupt).once('SIGTERM', interrupt);
  try {
    return await work({ signal: interruption.signal, onProgress: (progress) => display.show(progress) });
  } finally {
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
    display.clear();
  }
}

function report({ images, freedBytes }: Removal): void {
  for (const image of images) console.log(`Removed ${labelOf(image)}`);
  console.log(`Freed ${formatBytes(freedBytes)}.`);
}

function labelOf(image: Image): string {
  return tagsOf(image).join(', ') || `${image.id}, which has no tag`;
}
