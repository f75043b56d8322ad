import { type FSWatcher, watch } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { onAbort } from '../base/environment.ts';
import { codeOf } from '../base/errors.ts';
import type { WatchContext } from './source.ts';

// A program that saves a file often empties it first.
const quietMs = 50;

/** Tells of changes to a file, or inside a folder, also where it is replaced, is a link or does not exist yet. */
export function watchPath(given: string, changed: () => void, { signal, log }: WatchContext): void {
  const path = resolve(given);
  const watchers: FSWatcher[] = [];
  let timer: NodeJS.Timeout | undefined;

  function add(target: string, matters: (name: string) => boolean): void {
    try {
      watchers.push(watch(target, (_, name) => (!name || matters(name)) && noticed()).on('error', noticed));
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') log.warn('cannot watch a path, so changes are noticed late', { path, error });
    }
  }

  function noticed(): void {
    clearTimeout(timer);
    timer = setTimeout(() => {
      arm();
      changed();
    }, quietMs);
  }

  // A watch follows a file and not its name, so it is made anew after each change.
  function arm(): void {
    disarm();
    add(path, () => true);
    // A mounted Secret changes by a swap of the link `..data`.
    add(dirname(path), (name) => name === basename(path) || name === '..data');
  }

  function disarm(): void {
    clearTimeout(timer);
    for (const watcher of watchers.splice(0)) watcher.close();
  }

  arm();
  onAbort(signal, disarm);
}
