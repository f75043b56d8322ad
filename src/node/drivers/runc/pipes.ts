// A process's streams are named pipes in its folder, so that whoever starts it need not be who reads them.
import { closeSync, constants, existsSync, openSync, watch } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';

/** It ends when a writer has come and the last one has gone. */
export function readPipe(path: string): Socket {
  return new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
}

/** Opened for both directions, it neither waits for a reader nor fails without one. */
export function writePipe(path: string): Socket {
  return new Socket({ fd: openSync(path, constants.O_RDWR), readable: false }).on('error', () => {});
}

/** Comes and goes as a writer, so that the pipe's reader ends if the real writer has gone before it. */
export function touchPipe(path: string): void {
  closeSync(openSync(path, constants.O_RDWR));
}

/** Resolves once runc has written its pid file in `folder`, or has ended without. */
export async function untilStarted(folder: string, ended: Promise<unknown>): Promise<void> {
  const watcher = watch(folder);
  try {
    const appeared = new Promise<void>((resolve, reject) => {
      const check = (): void => {
        if (existsSync(join(folder, 'pid'))) resolve();
      };
      watcher.on('change', check).on('error', reject);
      check();
    });
    await Promise.race([appeared, ended]);
  } finally {
    watcher.close();
  }
}
