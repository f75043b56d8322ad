// Prometheus' four types of series.
import type { Labels } from '../api/selectors.ts';

interface Sample {
  readonly suffix?: string;
  readonly labels?: Labels;
  readonly value: number;
}

export interface Instrument {
  readonly type: 'counter' | 'gauge' | 'histogram' | 'summary';
  samples(): Sample[];
}

export class Counter implements Instrument {
  readonly type = 'counter';
  #value = 0;

  add(amount = 1): void {
    this.#value += amount;
  }

  samples(): Sample[] {
    return [{ value: this.#value }];
  }
}

export class Gauge implements Instrument {
  readonly type = 'gauge';
  #value = 0;
  readonly #readers = new Set<() => number>();

  set(value: number): void {
    this.#value = value;
  }

  /** Adds what `read` gives at each scrape. The result takes it away. */
  follow(read: () => number): () => void {
    this.#readers.add(read);
    return () => this.#readers.delete(read);
  }

  samples(): Sample[] {
    return [{ value: [...this.#readers].reduce((sum, read) => sum + read(), this.#value) }];
  }
}

export class Histogram implements Instrument {
  readonly type = 'histogram';
  readonly #buckets: { readonly limit: number; count: number }[];
  #sum = 0;

  constructor(limits: readonly number[]) {
    this.#buckets = [...new Set([...limits, Infinity])].sort((a, b) => a - b).map((limit) => ({ limit, count: 0 }));
  }

  observe(value: number): void {
    this.#sum += value;
    for (const bucket of this.#buckets) if (value <= bucket.limit) bucket.count++;
  }

  samples(): Sample[] {
    return [
      ...this.#buckets.map(({ limit, count }) => ({
        suffix: '_bucket',
        labels: { le: limit === Infinity ? '+Inf' : String(limit) },
        value: count,
      })),
      { suffix: '_sum', value: this.#sum },
      { suffix: '_count', value: this.#buckets.at(-1)?.count ?? 0 },
    ];
  }
}

const quantiles = [0.5, 0.9, 0.95, 0.99];
const windowMs = 60_000;
const mostRemembered = 1000;

export class Summary implements Instrument {
  readonly type = 'summary';
  readonly #latest: { readonly at: number; readonly value: number }[] = [];
  #count = 0;
  #sum = 0;

  observe(value: number): void {
    this.#latest[this.#count++ % mostRemembered] = { at: performance.now(), value };
    this.#sum += value;
  }

  samples(): Sample[] {
    const since = performance.now() - windowMs;
    const values = this.#latest.flatMap(({ at, value }) => (at > since ? [value] : [])).sort((a, b) => a - b);
    return [
      ...quantiles.map((share) => ({
        labels: { quantile: String(share) },
        value: values[Math.ceil(share * values.length) - 1] ?? Number.NaN,
      })),
      { suffix: '_sum', value: this.#sum },
      { suffix: '_count', value: this.#count },
    ];
  }
}
