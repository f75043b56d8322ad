import { constants } from 'node:os';
import { getOwn } from '../../../base/json.ts';

/** The real-time signals, as C libraries number them. */
const realTime = { SIGRTMIN: 34, SIGRTMAX: 64 };

/** Reads a stop signal as images and pods write it: `SIGQUIT`, `quit`, `3` or `SIGRTMIN+3`. */
export function signalNumber(text: string): number | undefined {
  if (/^\d+$/.test(text)) return Number(text) >= 1 && Number(text) <= realTime.SIGRTMAX ? Number(text) : undefined;
  const [, name = '', offset = '0'] = /^(?:SIG)?([A-Z\d]+)([+-]\d+)?$/.exec(text.toUpperCase()) ?? [];
  const base = getOwn<number>({ ...constants.signals, ...realTime }, `SIG${name}`);
  return base === undefined ? undefined : signalNumber(String(base + Number(offset)));
}
