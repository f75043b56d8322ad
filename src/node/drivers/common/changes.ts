import { PinnaceError } from '../../../base/errors.ts';

/** Work that makes or removes something, which a driver lets finish before it closes, so that it misses nothing. */
export class Changes {
  readonly #closed: AbortSignal;
  readonly #underWay = new Set<Promise<unknown>>();

  constructor(closed: AbortSignal) {
    this.#closed = closed;
  }

  async run<T>(work: () => Promise<T>): Promise<T> {
    if (this.#closed.aborted) throw new PinnaceError('the node has stopped');
    const change = work();
    this.#underWay.add(change);
    return change.finally(() => this.#underWay.delete(change));
  }

  async finished(): Promise<void> {
    await Promise.allSettled(this.#underWay);
  }
}
