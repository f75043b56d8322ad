import { realClock, type Timer } from '../base/clock.ts';
import { compareText, getOrCreate, groupBy } from '../base/collections.ts';
import { onAbort } from '../base/environment.ts';
import { backOffMs } from '../client/errors.ts';
import { Seat, type SeatContext } from './seat.ts';
import type { ClusterConfig, ClusterSource } from './source.ts';

/** Keeps a seat for each cluster that the source lists. */
export class Roster {
  readonly #seats = new Map<string, Seat>();
  readonly #source: ClusterSource;
  readonly #context: SeatContext;
  readonly #signal: AbortSignal;
  #latest: Promise<void> = Promise.resolve();
  /** The listing that waits for its turn, which all who ask meanwhile share. */
  #next: Promise<void> | undefined;
  #timer: Timer | undefined;
  #failures = 0;

  constructor(context: Omit<SeatContext, 'onFileChange'>, signal: AbortSignal) {
    const { source } = context.settings;
    this.#source = typeof source === 'function' ? { list: source } : source;
    this.#context = { ...context, onFileChange: this.#changed };
    this.#signal = signal;
    onAbort(signal, () => {
      this.#timer?.cancel();
      this.#closeAllBut(new Map());
    });
  }

  get(name: string): Seat | undefined {
    return this.#seats.get(name);
  }

  /** Sorted by name. */
  get seats(): [name: string, seat: Seat][] {
    return [...this.#seats].sort(([a], [b]) => compareText(a, b));
  }

  /** The watch comes first, so that no change falls between it and the listing. */
  async start(): Promise<void> {
    this.#source.watch?.(this.#changed, { signal: this.#signal, log: this.#context.log });
    await this.refresh();
  }

  /** Resolves when a listing that began after this call has reached the seats. */
  refresh(): Promise<void> {
    const list = (): Promise<void> => {
      this.#next = undefined;
      return this.#list();
    };
    return (this.#latest = this.#next ??= this.#latest.then(list, list));
  }

  readonly #changed = (): void => {
    // Whoever asked for the waiting listing reports its failure.
    if (this.#next) return;
    this.refresh().catch((error: unknown) => {
      if (!this.#signal.aborted)
        this.#context.log.error('cannot list the clusters, so they stay as they are', { error });
    });
  };

  async #list(): Promise<void> {
    this.#signal.throwIfAborted();
    this.#timer?.cancel();
    try {
      const configs = await this.#source.list(this.#signal);
      this.#signal.throwIfAborted();
      await this.#seat(configs);
      this.#failures = 0;
      this.#listAgainIn(this.#context.settings.refreshMs);
    } catch (error) {
      this.#listAgainIn(backOffMs(this.#failures++, error));
      throw error;
    }
  }

  #listAgainIn(ms: number): void {
    if (ms > 0 && !this.#signal.aborted) this.#timer = realClock.after(ms, this.#changed);
  }

  async #seat(configs: readonly ClusterConfig[]): Promise<void> {
    const { log } = this.#context;
    const byName = groupBy(configs, ({ name }) => name);
    this.#closeAllBut(byName);
    await Promise.all(
      [...byName].map(async ([name, [config, ...twins]]) => {
        if (!name || !config) return log.error('a cluster without a name is skipped', { origin: config?.origin });
        if (twins.length > 0)
          log.error('a cluster is listed twice, and only its first entry counts', { cluster: name });
        if (!this.#signal.aborted) await getOrCreate(this.#seats, name, () => new Seat(this.#context)).want(config);
      }),
    );
  }

  #closeAllBut(kept: ReadonlyMap<string, unknown>): void {
    for (const [name, seat] of this.#seats) {
      if (kept.has(name)) continue;
      this.#seats.delete(name);
      seat.close();
    }
  }
}
