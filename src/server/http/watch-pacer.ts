/** After writing to this many watchers at once, the next round waits. */
const manyWatchers = 16;
const restMs = 8;

/**
 * Chooses when watchers are written to. A write costs much the same for one event as for ten, so while events go to many
 * watchers, they are gathered for a moment. An event for a few goes at once.
 */
export class WatchPacer {
  #due: (() => void)[] = [];
  #isWaiting = false;

  schedule(write: () => void): void {
    this.#due.push(write);
    if (this.#isWaiting) return;
    this.#isWaiting = true;
    setImmediate(() => this.#writeAll());
  }

  #writeAll(): void {
    const due = this.#due;
    this.#due = [];
    this.#isWaiting = due.length >= manyWatchers;
    if (this.#isWaiting) setTimeout(() => this.#writeAll(), restMs);
    for (const write of due) write();
  }
}
