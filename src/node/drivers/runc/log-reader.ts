import { open, type FileHandle } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { codeOf } from '../../../base/errors.ts';
import type { LogRequest } from '../../driver.ts';
import { logFile, logNumbers, type LogWriter } from './log-files.ts';

const chunkBytes = 64 * 1024;
const timeLength = '2006-01-02T15:04:05.000000000Z'.length;
const tagOffset = timeLength + ' stdout '.length;

interface Position {
  readonly number: number;
  readonly offset: number;
}

/** As `kubectl logs` prints it. `writer` is absent once the container has ended. */
export async function readLog(
  folder: string,
  writer: LogWriter | undefined,
  options: LogRequest,
  signal: AbortSignal,
): Promise<Readable> {
  const start = await startOf(folder, options.tailLines);
  const closed = new AbortController();
  const ending = AbortSignal.any([signal, closed.signal]);
  const entries = entriesFrom(folder, start, options.follow ? writer : undefined, ending);
  const output = printed(entries, options);
  return new Readable({
    read() {
      output.next().then(
        ({ value }) => this.push(value ?? null),
        (error: Error) => (ending.aborted ? this.push(null) : this.destroy(error)),
      );
    },
    // Readable.from would wait for the next line of a followed log before it let go of the file.
    destroy(error, done) {
      closed.abort();
      void output.return(undefined).then(() => done(error));
    },
  });
}

async function* printed(batches: AsyncIterable<string[]>, options: LogRequest): AsyncGenerator<Buffer, undefined> {
  const since = options.since === undefined ? '' : new Date(options.since).toISOString().slice(0, -1);
  let bytesLeft = options.limitBytes ?? Infinity;
  let isLineStart = true;
  for await (const entries of batches) {
    let text = '';
    for (const entry of entries) {
      // Times of one length sort as text.
      if (entry < since) continue;
      if (options.stream && !entry.startsWith(options.stream, timeLength + 1)) continue;
      if (options.timestamps && isLineStart) text += entry.slice(0, timeLength + 1);
      isLineStart = entry[tagOffset] === 'F';
      text += entry.slice(tagOffset + 2) + (isLineStart ? '\n' : '');
    }
    if (text) yield Buffer.from(text.slice(0, bytesLeft), 'latin1');
    bytesLeft -= text.length;
    if (bytesLeft <= 0) return;
  }
}

async function* entriesFrom(
  folder: string,
  start: Position,
  writer: LogWriter | undefined,
  signal: AbortSignal,
): AsyncGenerator<string[]> {
  const buffer = Buffer.allocUnsafe(chunkBytes);
  let next: number | undefined = start.number;
  while (next !== undefined) {
    const number: number = next;
    const following = (): number | undefined => logNumbers(folder).find((other) => other > number);
    const file = await openIfPresent(logFile(folder, number));
    try {
      let [offset, unfinished] = [number === start.number ? start.offset : 0, ''];
      while (file) {
        signal.throwIfAborted();
        const version = writer?.version ?? 0;
        const { bytesRead } = await file.read(buffer, 0, chunkBytes, offset);
        offset += bytesRead;
        const entries = (unfinished + buffer.toString('latin1', 0, bytesRead)).split('\n');
        unfinished = entries.pop() ?? '';
        if (bytesRead > 0) yield entries;
        else if (writer && writer.version !== version) continue;
        else if (!writer || writer.isClosed || following() !== undefined) break;
        else await writer.changeAfter(version, signal);
      }
    } finally {
      await file?.close();
    }
    next = following();
  }
}

/** Counts entries from the end, so that the tail of a long log is found without reading it all. */
async function startOf(folder: string, tailLines: number | undefined): Promise<Position> {
  const numbers = logNumbers(folder);
  const first = { number: numbers[0] ?? 0, offset: 0 };
  if (tailLines === undefined) return first;
  let toPass = tailLines;
  for (const number of numbers.toReversed())
    for await (const offset of entryEndsBackwards(logFile(folder, number)))
      if (toPass-- === 0) return { number, offset };
  return first;
}

async function* entryEndsBackwards(path: string): AsyncGenerator<number> {
  const file = await openIfPresent(path);
  if (!file) return;
  try {
    const buffer = Buffer.allocUnsafe(chunkBytes);
    for (let end = (await file.stat()).size; end > 0; end -= chunkBytes) {
      const start = Math.max(0, end - chunkBytes);
      await file.read(buffer, 0, end - start, start);
      for (let index = end - start - 1; index >= 0; index--) if (buffer[index] === 0x0a) yield start + index + 1;
    }
  } finally {
    await file.close();
  }
}

/** A file may be rotated away at any moment. */
async function openIfPresent(path: string): Promise<FileHandle | undefined> {
  try {
    return await open(path);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}
