import { ApiError } from '../api/errors.ts';
import { messageOf, PinnaceError } from '../base/errors.ts';
import { createProgram } from './program.ts';

const program = createProgram();

program.parseAsync().catch((error: unknown) => {
  const isExpected = error instanceof PinnaceError || error instanceof ApiError;
  const hint = isExpected ? '' : ' (run with -v for the stack trace)';
  console.error(program.opts().verbose ? error : `pinnace: ${messageOf(error)}${hint}`);
  process.exitCode = 1;
});
