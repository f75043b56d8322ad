import { realClock } from '../base/clock.ts';
import { delay } from '../base/delay.ts';

interface Runnable {
  /** Aborts when it begins to stop. */
  readonly signal: AbortSignal;
  start(): Promise<void>;
  stop(): Promise<void>;
}

/** SIGINT and SIGTERM stop it gracefully, and the same signal again ends the process. */
export async function runUntilStopped(runnable: Runnable): Promise<void> {
  const stop = (): void => void runnable.stop();
  process.once('SIGINT', stop).once('SIGTERM', stop);
  try {
    await runnable.start();
    await delay(realClock, Infinity, runnable.signal);
    await runnable.stop();
  } finally {
    process.off('SIGINT', stop).off('SIGTERM', stop);
  }
}
