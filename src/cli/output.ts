import type { OutputFlags } from './connection-flags.ts';

/** A command's result: `value` for `-o json`, and otherwise `text`. */
export function print(output: OutputFlags['output'], value: unknown, text: string): void {
  if (output) printJson(value);
  else console.log(text);
}

export function printJson(value: unknown): void {
  console.log(JSON.stringify(value, undefined, 2));
}
