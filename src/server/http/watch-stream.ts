import type { Writable } from 'node:stream';
import { stringifyJson } from '../../base/json.ts';
import type { Reply } from '../exchange.ts';
import { asApiError } from '../failure.ts';
import { limits } from '../limits.ts';

const charactersPerWrite = 256 * 1024;

/**
 * One line for each event, and one write for the events of a commit. A watcher that falls too far behind is ended, and
 * resumes from its last event. What was there at the start does not count against it.
 */
export function sendWatch(
  start: NonNullable<Reply['watch']>,
  response: Writable | undefined,
  { lineByLine = false, onUnread }: { lineByLine?: boolean; onUnread?: (bytes: number) => void } = {},
): void {
  if (!response) return;
  let lines: string[] = [];
  let unsent = 0;
  let allowance = Infinity;
  let state: 'idle' | 'busy' = 'idle';
  let ended = false;

  const flush = (): void => {
    let count = 0;
    for (let size = 0; count < lines.length && size < (lineByLine ? 1 : charactersPerWrite); count++)
      size += lines[count]?.length ?? 0;
    const text = lines.splice(0, count).join('');
    unsent -= text.length;
    onUnread?.(text.length);
    if (text) return void response.write(text, (error) => error ?? flush());
    state = 'idle';
    if (ended) response.end();
  };
  const wake = (): void => {
    if (state === 'busy') return;
    state = 'busy';
    setImmediate(flush);
  };
  const add = (type: string, json: string): void => {
    const line = `{"type":"${type}","object":${json}}\n`;
    lines.push(line);
    unsent += line.length;
    wake();
  };

  const stop = start({
    send({ type }, json) {
      if (unsent <= allowance) return add(type, json());
      stop();
      lines = [];
      ended = true;
    },
    end(error) {
      if (error) add('ERROR', stringifyJson(asApiError(error).toStatus()));
      ended = true;
      wake();
    },
  });
  allowance = unsent + limits.unreadWatchBytes;
  response.once('close', stop);
}
