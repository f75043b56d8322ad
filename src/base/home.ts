import { homedir } from 'node:os';
import { join } from 'node:path';

/** Where a user's clusters and images are kept. */
export function pinnaceHome(): string {
  return process.env.PINNACE_HOME || join(homedir(), '.pinnace');
}
