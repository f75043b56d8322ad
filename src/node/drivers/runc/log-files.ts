// A container's log is a series of numbered files in the CRI format: `TIME STREAM F|P TEXT`, where P marks a line that
// goes on in the next entry. Text is handled as latin1, which leaves every byte as it is.
import { EventEmitter, once } from 'node:events';
import { closeSync, fstatSync, openSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const maxEntryBytes = 16 * 1024;

export interface Rotation {
  readonly maxBytes: number;
  readonly maxFiles: number;
  /** No file is closed younger, so a burst of output can be read whole. */
  readonly minAgeMs: number;
}

/** The kubelet's figures. */
const usualRotation: Rotation = { maxBytes: 10 * 1024 * 1024, maxFiles: 5, minAgeMs: 10_000 };

export type StreamName = 'stdout' | 'stderr';

export function logFile(folder: string, number: number): string {
  return join(folder, `${number}.log`);
}

/** Oldest first. */
export function logNumbers(folder: string): number[] {
  const names = readdirSync(folder).filter((name) => /^\d+\.log$/.test(name));
  return names.map((name) => Number.parseInt(name)).sort((a, b) => a - b);
}

/** Writes synchronously: what has been taken from a pipe is then never lost, and a fast writer is held back. */
export class LogWriter {
  /** Counts the changes, so that a reader can tell whether it missed one. */
  version = 0;
  isClosed = false;
  readonly #folder: string;
  readonly #now: () => number;
  readonly #rotation: Rotation;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  readonly #unfinished = { stdout: '', stderr: '' };
  #file: { number: number; fd: number; openedAt: number };

  constructor(folder: string, now: () => number, rotation = usualRotation) {
    this.#folder = folder;
    this.#now = now;
    this.#rotation = rotation;
    this.#file = this.#open(logNumbers(folder).at(-1) ?? 0);
  }

  write(stream: StreamName, chunk: Buffer): void {
    const lines = (this.#unfinished[stream] + chunk.toString('latin1')).split(/\r?\n/);
    const prefix = this.#prefix(stream);
    let entries = '';
    for (const [index, whole] of lines.entries()) {
      let line = whole;
      for (; line.length > maxEntryBytes; line = line.slice(maxEntryBytes))
        entries += `${prefix} P ${line.slice(0, maxEntryBytes)}\n`;
      if (index < lines.length - 1) entries += `${prefix} F ${line}\n`;
      else this.#unfinished[stream] = line;
    }
    if (entries) this.#append(entries);
  }

  close(): void {
    try {
      for (const stream of ['stdout', 'stderr'] as const)
        if (this.#unfinished[stream]) this.#append(`${this.#prefix(stream)} P ${this.#unfinished[stream]}\n`);
    } finally {
      closeSync(this.#file.fd);
      this.isClosed = true;
      this.#announce();
    }
  }

  async changeAfter(version: number, signal: AbortSignal): Promise<void> {
    if (version === this.version) await once(this.#changes, 'change', { signal });
  }

  #prefix(stream: StreamName): string {
    return `${new Date(this.#now()).toISOString().replace('Z', '000000Z')} ${stream}`;
  }

  #append(entries: string): void {
    const { maxBytes, maxFiles, minAgeMs } = this.#rotation;
    const { number, fd, openedAt } = this.#file;
    if (this.#now() - openedAt >= minAgeMs && fstatSync(fd).size >= maxBytes) {
      this.#file = this.#open(number + 1);
      closeSync(fd);
      rmSync(logFile(this.#folder, number + 1 - maxFiles), { force: true });
    }
    writeFileSync(this.#file.fd, entries, 'latin1');
    this.#announce();
  }

  #open(number: number): { number: number; fd: number; openedAt: number } {
    return { number, fd: openSync(logFile(this.#folder, number), 'a', 0o600), openedAt: this.#now() };
  }

  #announce(): void {
    this.version++;
    this.#changes.emit('change');
  }
}
