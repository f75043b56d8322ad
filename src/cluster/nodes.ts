import { PinnaceError } from '../base/errors.ts';
import type { ControlPlane } from './assemble.ts';

/** Resolves with the runtime's name once the nodes take pods. */
export function startNodes({ options }: ControlPlane): Promise<string> {
  return Promise.reject(
    new PinnaceError(`the runtime "${options.runtime ?? 'simulated'}" is not implemented. Use --runtime none.`),
  );
}
