// The relay runs in a helper container and does there what this process cannot do from outside the engine's machine.
// It serves HTTP/2 on its standard streams, which gives each call and connection its own flow control.
import { createServer, type ServerHttp2Stream } from 'node:http2';
import { Duplex } from 'node:stream';
import { json } from 'node:stream/consumers';
import { codeOf, messageOf } from '../../../../base/errors.ts';
import { calls } from './calls.ts';
import { channels } from './channels.ts';
import { type Failure, sessionOptions, sessionWindowBytes } from './protocol.ts';

type Handler = (...inputs: unknown[]) => Promise<unknown>;

async function serve(stream: ServerHttp2Stream, path: string, input: string | undefined): Promise<void> {
  const name = path.slice(1);
  if (input !== undefined) {
    await (channels[name as keyof typeof channels] as Handler)(JSON.parse(input), stream);
    return;
  }
  const inputs = await json(stream.iterator({ destroyOnReturn: false }));
  const result = await (calls[name as keyof typeof calls] as Handler)(inputs);
  stream.respond();
  stream.end(JSON.stringify({ result }));
}

const server = createServer(sessionOptions);
server.on('session', (session) => session.setLocalWindowSize(sessionWindowBytes));
server.on('stream', (stream, headers) => {
  stream.on('error', () => {});
  serve(stream, headers[':path'] ?? '', headers.input?.toString()).catch((error: unknown) => {
    if (stream.destroyed || stream.headersSent) return void stream.destroy();
    stream.respond({ ':status': 500 });
    stream.end(JSON.stringify({ message: messageOf(error), code: codeOf(error) } satisfies Failure));
  });
});
process.stdin.once('end', () => process.exit());
server.emit('connection', Duplex.from({ readable: process.stdin, writable: process.stdout }));
