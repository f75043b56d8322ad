import { vi } from 'vitest';

/** Tries until `check` passes, and gives its result. It is patient enough for a busy machine. */
export function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  return vi.waitFor(check, { timeout: 60_000, interval: 20 });
}
