import { createLog } from '../../src/base/log.ts';

/** A log that keeps its warnings and errors in `lines`. */
export function recordingLog() {
  const lines: string[] = [];
  return { lines, ...createLog('warn', (line) => void lines.push(line)) };
}
