import { setImmediate as nextTurn } from 'node:timers/promises';
import { hasReason } from '../api/errors.ts';
import type { Timer } from '../base/clock.ts';
import { type Environment, onAbort } from '../base/environment.ts';

/** Nothing means done until the next change. A thrown error means again, with back-off. */
export type Outcome = { readonly requeueAfterMs: number } | undefined | void;

export interface WorkQueueOptions<Item> {
  readonly name: string;
  /** Items with the same key are one piece of work. */
  readonly keyOf: (item: Item) => string;
  readonly work: (item: Item) => Promise<Outcome>;
  /** How many items are worked on at once. */
  readonly workers?: number;
}

const firstRetryMs = 5;
const longestRetryMs = 300_000;
// A lost race is tried again at once, as pending work, so that a cluster does not look settled in between.
const promptRetries = 5;

/** First in, first out. An item waits at most once, and is never with two workers at a time. */
export class WorkQueue<Item> {
  readonly #environment: Environment;
  readonly #options: WorkQueueOptions<Item>;
  readonly #waiting = new Map<string, Item>();
  /** For each key that is being worked on, the item that was added meanwhile. */
  readonly #active = new Map<string, { item: Item } | undefined>();
  readonly #delayed = new Map<string, { dueAt: number; timer: Timer }>();
  readonly #failures = new Map<string, number>();
  #workers = 0;

  constructor(environment: Environment, options: WorkQueueOptions<Item>) {
    this.#environment = environment;
    this.#options = options;
    onAbort(environment.signal, () => {
      for (const { timer } of this.#delayed.values()) timer.cancel();
      this.#waiting.clear();
    });
  }

  add(item: Item): void {
    const { signal, pending } = this.#environment;
    if (signal.aborted) return;
    const key = this.#options.keyOf(item);
    if (this.#active.has(key)) return void this.#active.set(key, { item });
    this.#waiting.set(key, item);
    if (this.#workers >= Math.min(this.#options.workers ?? 1, this.#waiting.size + this.#active.size)) return;
    this.#workers++;
    void pending.track(this.#options.name, this.#runWorker());
  }

  /** Of several delays for one item, the shortest counts. */
  addAfter(item: Item, delayMs: number): void {
    const { clock, signal } = this.#environment;
    if (delayMs <= 0 || signal.aborted) return this.add(item);
    const key = this.#options.keyOf(item);
    const dueAt = clock.now() + delayMs;
    const earlier = this.#delayed.get(key);
    if (earlier && earlier.dueAt <= dueAt) return;
    earlier?.timer.cancel();
    const timer = clock.after(delayMs, () => {
      this.#delayed.delete(key);
      this.add(item);
    });
    this.#delayed.set(key, { dueAt, timer });
  }

  async #runWorker(): Promise<void> {
    // Yielding gathers a burst of changes into one piece of work, and lets sockets be served in between.
    await nextTurn();
    let yieldedAt = performance.now();
    for (const [key, item] of this.#waiting) {
      this.#waiting.delete(key);
      this.#active.set(key, undefined);
      await this.#workOn(key, item);
      if (this.#active.get(key) || performance.now() - yieldedAt > 5) {
        await nextTurn();
        yieldedAt = performance.now();
      }
      const again = this.#active.get(key);
      this.#active.delete(key);
      if (again) this.add(again.item);
    }
    this.#workers--;
  }

  async #workOn(key: string, item: Item): Promise<void> {
    const { log, signal } = this.#environment;
    try {
      const outcome = await this.#options.work(item);
      this.#failures.delete(key);
      if (outcome) this.addAfter(item, outcome.requeueAfterMs);
    } catch (error) {
      if (signal.aborted) return;
      const failures = this.#failures.get(key) ?? 0;
      const lostRace = failures < promptRetries && hasReason(error, 'Conflict', 'AlreadyExists', 'NotFound');
      this.#failures.set(key, failures + 1);
      log[lostRace ? 'debug' : 'warn'](`${this.#options.name} failed, and will try again`, { key, error });
      this.addAfter(item, lostRace ? 0 : Math.min(longestRetryMs, firstRetryMs * 2 ** failures));
    }
  }
}
