import type { Shared } from '../../api/kind.ts';
import { getOrCreate } from '../../base/collections.ts';
import { onAbort } from '../../base/environment.ts';
import type { EventRecorder } from '../../reconcile/event-recorder.ts';
import type { Outcome } from '../../reconcile/work-queue.ts';
import type { Problem } from './provider.ts';

const firstRetryMs = 1000;
const longestRetryMs = 30_000;

interface History {
  readonly stopper: AbortController;
  failures: number;
  /** An object may have few Events, so a problem that lasts is told once. */
  told: readonly string[];
}

/** The work on each object. Its problems become Events and retries. */
export class Attempts {
  readonly #events: EventRecorder;
  readonly #histories = new Map<string, History>();

  constructor(events: EventRecorder, signal: AbortSignal) {
    this.#events = events;
    onAbort(signal, () => this.#histories.forEach(({ stopper }) => stopper.abort()));
  }

  /** The signal aborts when the object is abandoned, or the agent stops. */
  async make(object: Shared, work: (signal: AbortSignal) => Promise<readonly Problem[]>): Promise<Outcome> {
    const history = getOrCreate(this.#histories, object.metadata.uid, (): History => ({
      stopper: new AbortController(),
      failures: 0,
      told: [],
    }));
    const problems = await work(history.stopper.signal);
    if (history.stopper.signal.aborted) return undefined;
    for (const { reason, message, isWait } of problems)
      if (!history.told.includes(message)) this.#events[isWait ? 'normal' : 'warning'](object, reason, message);
    history.told = problems.map(({ message }) => message);
    history.failures = problems.some(({ isPassing }) => isPassing) ? history.failures + 1 : 0;
    if (history.failures === 0) return undefined;
    return { requeueAfterMs: Math.min(longestRetryMs, firstRetryMs * 2 ** (history.failures - 1)) };
  }

  abandon({ metadata }: Shared): void {
    this.#histories.get(metadata.uid)?.stopper.abort();
    this.#histories.delete(metadata.uid);
  }
}
