import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { outputOf } from './engine/answers.ts';
import { printed } from './logs.ts';

function framed(...entries: string[]): Readable {
  const frames = entries.map((entry) =>
    Buffer.concat([Buffer.of(1, 0, 0, 0, 0, 0, 0, entry.length), Buffer.from(entry)]),
  );
  return Readable.from(Array.from(Buffer.concat(frames), (byte) => Buffer.of(byte)));
}

test('a line that the engine has cut gets one time', async () => {
  const entries = outputOf(framed('T1 a long ', 'T1 line\n', 'T2 next\n'));
  expect(await text(printed(entries, { timestamps: true }, false))).toBe('T1 a long line\nT2 next\n');
});
