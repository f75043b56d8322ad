import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../src/base/errors.ts';

/** Ends a wait at once. */
export class Hopeless extends Error {}

/** Asks again and again, as one must of another process, until the check gives a true value and throws nothing. */
export async function until<T>(
  what: string,
  check: () => T | Promise<T>,
  { seconds = 60, everyMs = 5 } = {},
): Promise<NonNullable<T>> {
  let last = '';
  for (const deadline = performance.now() + seconds * 1000; performance.now() < deadline; await sleep(everyMs)) {
    try {
      const value = await check();
      if (value) return value;
    } catch (error) {
      if (error instanceof Hopeless) throw error;
      last = `: ${messageOf(error)}`;
    }
  }
  throw new Error(`timed out waiting for ${what}${last}`);
}

export async function inParallel(
  width: number,
  count: number,
  job: (index: number) => Promise<unknown>,
): Promise<void> {
  let next = 0;
  const worker = async (): Promise<void> => {
    while (next < count) await job(next++);
  };
  await Promise.all(Array.from({ length: width }, worker));
}
