// Keeps the values of Secrets out of an export.
import type { Secret } from '../../api/generated/core-v1.ts';
import type { Stored } from '../../api/kind.ts';

const mask = '***';
/** A shorter text would match all over a log. */
const shortestMasked = 6;
/** What a service account's Secret holds beside its token is public. */
const publicKeys = ['namespace', 'ca.crt'];

/** Its keys stay. Annotations are hidden too, since tools such as kubectl keep a copy of the object there. */
export function withoutValues(secret: Stored<Secret>): Stored<Secret> {
  const hidden = (values: Record<string, string> | undefined): Record<string, string> | undefined =>
    values && Object.fromEntries(Object.keys(values).map((key) => [key, mask]));
  const metadata = { ...secret.metadata, annotations: hidden(secret.metadata.annotations) };
  return { ...secret, metadata, data: hidden(secret.data) };
}

/** Hides the values where a program has printed them: whole or line by line, plain or in base64. */
export class Masker {
  readonly #values = new Set<string>();
  #longestFirst: string[] | undefined;

  learn({ data = {}, type }: Stored<Secret>): void {
    for (const [key, encoded] of Object.entries(data)) {
      if (type === 'kubernetes.io/service-account-token' && publicKeys.includes(key)) continue;
      const lines = Buffer.from(encoded, 'base64').toString().split('\n');
      for (const text of [encoded, ...lines.map((line) => line.trim())])
        if (text.length >= shortestMasked) this.#values.add(text);
    }
    this.#longestFirst = undefined;
  }

  text(text: string): string {
    this.#longestFirst ??= [...this.#values].sort((a, b) => b.length - a.length);
    return this.#longestFirst.reduce((rest, value) => rest.replaceAll(value, mask), text);
  }

  /** Events and containers' last words stand in fields named `message`. It changes its argument. */
  messagesIn(value: unknown): void {
    if (typeof value !== 'object' || !value) return;
    for (const item of Object.values(value)) this.messagesIn(item);
    if ('message' in value && typeof value.message === 'string') value.message = this.text(value.message);
  }
}
