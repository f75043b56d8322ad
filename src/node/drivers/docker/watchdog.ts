import { realClock } from '../../../base/clock.ts';
import { delay } from '../../../base/delay.ts';
import type { Engine } from './engine/client.ts';

const patienceMs = 10_000;

/** For a node that is stopping, which an engine that hangs must not hold up: calls `giveUp` whenever that is silent. */
export async function watchForSilence(engine: Engine, giveUp: () => void, done: AbortSignal): Promise<void> {
  while (!done.aborted) {
    let hasAnswered = false;
    const answered = (): void => void (hasAnswered = true);
    engine
      .open('GET', '/_ping', { signal: done })
      .then((response) => response.resume())
      .then(answered, answered);
    await delay(realClock, patienceMs, done);
    if (!hasAnswered && !done.aborted) giveUp();
  }
}
