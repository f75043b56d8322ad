/** This many requests at once are a crowd. */
const crowd = 4;
/** A client that has just got its answers takes a moment to ask again. */
const lingerMs = 10;
const stepMs = 5;

/**
 * Clients and controllers share one thread. While clients crowd it, the controllers' work goes on in single file, at 200
 * items a second: Kubernetes gives each of its controllers 20 requests a second at all times.
 */
export class RightOfWay {
  readonly #line: (() => void)[] = [];
  #crowdedAt = -Infinity;

  /** Call it when a request begins and before it ends. */
  note(requestsInFlight: number): void {
    if (requestsInFlight >= crowd) this.#crowdedAt = performance.now();
  }

  /** Await it before each piece of background work. */
  readonly giveWay = (): Promise<void> | undefined => {
    if (!this.#isCrowded) return undefined;
    if (this.#line.length === 0) setTimeout(() => this.#step(), stepMs);
    return new Promise((resolve) => this.#line.push(resolve));
  };

  get #isCrowded(): boolean {
    return performance.now() - this.#crowdedAt < lingerMs;
  }

  #step(): void {
    for (const go of this.#line.splice(0, this.#isCrowded ? 1 : Infinity)) go();
    if (this.#line.length > 0) setTimeout(() => this.#step(), stepMs);
  }
}
