import { setMaxListeners } from 'node:events';
import { appendFileSync } from 'node:fs';
import { createLog, type Log } from '../base/log.ts';
import type { DataDirectory } from '../cluster/data-directory.ts';

/** Readies this process to serve until it is told to stop. Neither a failed task nor a closed pipe ends it. */
export function stopSignal(log: Log): AbortSignal {
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  // A second signal finds no handler, and so ends the process at once.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGBREAK']) process.once(signal, () => stopping.abort());
  process.on('unhandledRejection', (error) => log.error('a background task failed', { error }));
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners('error').on('error', () => {});
  return stopping.signal;
}

/** Writes to standard error and, for `pinnace logs`, to the data directory. A detached cluster's are the same file. */
export function clusterLog(directory: DataDirectory, verbose: number, { isDetached = false } = {}): Log {
  return createLog(verbose > 1 ? 'debug' : verbose ? 'info' : 'warn', (line) => {
    process.stderr.write(line);
    try {
      if (!isDetached && directory.exists) appendFileSync(directory.log, line, { mode: 0o600 });
    } catch {
      // A full disk is worth telling of, not worth dying for.
    }
  });
}
