import { once } from 'node:events';
import { PassThrough, Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type Channel, Multiplexer } from './multiplexer.ts';

/** The near end of a link that delivers no more than `pieceBytes` at a time. */
function linkTo(serve: (channel: Channel, request: string) => void, pieceBytes = 65_536): Multiplexer {
  async function* cut(source: Readable): AsyncGenerator<Buffer> {
    for await (const chunk of source as AsyncIterable<Buffer>)
      for (let start = 0; start < chunk.length; start += pieceBytes) yield chunk.subarray(start, start + pieceBytes);
  }
  const [there, back] = [new PassThrough(), new PassThrough()];
  const near = new Multiplexer(there);
  void near.read(cut(back));
  void new Multiplexer(back).read(cut(there), serve);
  return near;
}

const echo = (channel: Channel): void => void channel.pipe(channel);

test('each channel keeps its bytes, however they are written and cut', async () => {
  const writes = fc.array(fc.array(fc.uint8Array({ maxLength: 40 })), { maxLength: 5 });
  const property = fc.asyncProperty(writes, fc.integer({ min: 1, max: 30 }), async (all, pieceBytes) => {
    const near = linkTo(echo, pieceBytes);
    const echoed = all.map((chunks) => buffer(Readable.from(chunks).pipe(near.open(''))));
    expect(await Promise.all(echoed)).toEqual(all.map((chunks) => Buffer.concat(chunks)));
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test('a reader that stalls holds up its own writer, and no other', async () => {
  let sentBytes = 0;
  function* much(): Generator<Buffer> {
    for (; sentBytes < 8_000_000; sentBytes += 10_000) yield Buffer.alloc(10_000);
  }
  const near = linkTo((channel, request) => (request ? Readable.from(much()).pipe(channel) : echo(channel)));
  const stalled = near.open('much');
  expect(await buffer(near.open('').end(Buffer.alloc(3_000_000)))).toHaveLength(3_000_000);
  expect(sentBytes).toBeLessThan(2_000_000);
  expect(await buffer(stalled)).toHaveLength(8_000_000);
});

test('a failure keeps its message and code, and an early close is a reset', async () => {
  const refusal = Object.assign(new Error('refused'), { code: 'ECONNREFUSED' });
  const near = linkTo((channel, request) => channel.destroy(request ? refusal : undefined));
  await expect(once(near.open('fail'), 'accepted')).rejects.toMatchObject({ message: 'refused', code: 'ECONNREFUSED' });
  await expect(text(near.open(''))).rejects.toMatchObject({ code: 'ECONNRESET' });
});

test('what was sent in full can be read after the sender has closed', async () => {
  const near = linkTo((channel) => channel.end('last words', () => channel.destroy()));
  const [late, early] = [near.open(''), near.open('')];
  await text(early);
  expect(await text(late)).toBe('last words');
});
