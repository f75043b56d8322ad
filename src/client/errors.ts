import { ApiError } from '../api/errors.ts';
import { PinnaceError } from '../base/errors.ts';

/** No answer came. A write that fails so may or may not have happened. */
export class ConnectionError extends PinnaceError {
  override readonly name: string = 'ConnectionError';
  /** `Untrusted` is a failure of TLS, which trying again does not mend. */
  readonly reason: 'Timeout' | 'Unreachable' | 'Untrusted' | 'Closed';

  constructor(reason: ConnectionError['reason'], message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}

/** Whether the same request may well succeed later. */
export function isTransient(error: unknown): boolean {
  if (error instanceof ConnectionError) return error.reason === 'Timeout' || error.reason === 'Unreachable';
  return error instanceof ApiError && [429, 500, 502, 503, 504].includes(error.code);
}

/** Doubles with each failure, is spread so that clients do not come back together, and honours Retry-After. */
export function backOffMs(failures: number, error?: unknown): number {
  const asked = error instanceof ApiError ? (error.details?.retryAfterSeconds ?? 0) : 0;
  return Math.max(asked * 1000, Math.min(24_000, 50 * 2 ** failures) * (1 + Math.random() / 4));
}
