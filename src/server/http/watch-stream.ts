import type { Writable } from 'node:stream';
import { stringifyJson } from '../../base/json.ts';
import type { Reply } from '../exchange.ts';
import { asApiError } from '../failure.ts';
import { limits } from '../limits.ts';
import { WatchPacer } from './watch-pacer.ts';

const charactersPerWrite = 256 * 1024;

interface Manner {
  readonly lineByLine?: boolean;
  readonly onUnread?: (bytes: number) => void;
  readonly pacer?: WatchPacer | undefined;
}

/**
 * One line for each event, and one write for the events of a commit. A watcher that falls too far behind is ended, and
 * resumes from its last event. What was there at the start does not count against it.
 */
export function sendWatch(
  start: NonNullable<Reply['watch']>,
  response: Writable | undefined,
  { lineByLine = false, onUnread, pacer = new WatchPacer() }: Manner = {},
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
    // It is held as text, and once more as bytes.
    onUnread?.(2 * text.length);
    const isBehind = lines.length > 0;
    if (text) return void response.write(text, (error) => error ?? goOn(isBehind));
    state = 'idle';
    if (ended) response.end();
  };
  const goOn = (isBehind: boolean): void => {
    if (isBehind || lines.length === 0) return flush();
    onUnread?.(0);
    pacer.schedule(flush);
  };
  const wake = (): void => {
    if (state === 'busy') return;
    state = 'busy';
    pacer.schedule(flush);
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
