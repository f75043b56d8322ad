export interface PinnaceErrorOptions extends ErrorOptions {
  command?: readonly string[];
  exitCode?: number;
}

/** A failure whose message is meant for the user: what failed, on which value, and what to do. */
export class PinnaceError extends Error {
  override readonly name: string = 'PinnaceError';
  /** The program that failed, if one did. */
  readonly command: readonly string[] | undefined;
  readonly exitCode: number | undefined;

  constructor(message: string, options: PinnaceErrorOptions = {}) {
    super(message, options);
    this.command = options.command;
    this.exitCode = options.exitCode;
  }
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as ENOENT. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}
