import { once } from 'node:events';
import { Duplex, PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SpdySession } from './session.ts';

function socketPair() {
  const [there, back] = [new PassThrough(), new PassThrough()];
  return [Duplex.from({ writable: there, readable: back }), Duplex.from({ writable: back, readable: there })];
}

test('streams carry their headers and data both ways, side by side', async () => {
  const [clientSocket, serverSocket] = socketPair();
  new SpdySession(serverSocket, (stream) => {
    stream.write(stream.headers.name);
    stream.pipe(stream);
  });
  const client = new SpdySession(clientSocket);
  const data = Buffer.alloc(3_000_000, 'abc');
  const echoes = await Promise.all(['one', 'two'].map((name) => buffer(client.open({ name }).end(data))));
  expect(echoes.map((echo) => [echo.toString('utf8', 0, 3), echo.subarray(3).equals(data)])).toEqual([
    ['one', true],
    ['two', true],
  ]);
});

test('any bytes end in a closed connection, never in a crash', async () => {
  const frame = fc.tuple(
    fc.constantFrom([0x80, 3, 0, 1], [0x80, 3, 0, 2], [0x80, 3, 0, 3], [0x80, 3, 0, 6], [0, 0, 0, 1], [0x80, 9, 0, 1]),
    fc.uint8Array({ maxLength: 40 }),
  );
  const property = fc.asyncProperty(fc.array(frame), async (frames) => {
    const socket = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
    new SpdySession(socket, (stream) => stream.resume());
    for (const [head, body] of frames) socket.push(Buffer.from([...head, 0, 0, 0, body.length, ...body]));
    socket.push(null);
    await once(socket, 'close').catch(() => {});
    expect(socket.destroyed).toBe(true);
  });
  await fc.assert(property, { seed: 1 });
});
