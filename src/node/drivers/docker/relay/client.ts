import { readFile } from 'node:fs/promises';
import { type ClientHttp2Session, type ClientHttp2Stream, connect } from 'node:http2';
import type { Socket } from 'node:net';
import { Duplex, Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { distFile } from '../../../../base/dist-file.ts';
import { PinnaceError } from '../../../../base/errors.ts';
import { oneLine } from '../../../../base/process.ts';
import { outputOf } from '../engine/answers.ts';
import type { Engine } from '../engine/client.ts';
import { startExec } from '../engine/containers.ts';
import type { calls } from './calls.ts';
import type { channels } from './channels.ts';
import { type Failure, sessionOptions, sessionWindowBytes } from './protocol.ts';

type Calls = typeof calls;
type Channels = typeof channels;

/** Reads the program from its input and runs it, so that the helper image holds nothing that changes with Pinnace. */
const loader = `const code = Buffer.alloc(Number(process.argv[1]));
for (let read = 0; read < code.length; ) read += fs.readSync(0, code, read, code.length - read) || process.exit();
new Function('require', code.toString())(require);`;

/** This process's end of a relay: see program.ts. */
export class Relay {
  readonly closed: Promise<void>;
  readonly #socket: Socket;
  readonly #session: ClientHttp2Session;
  #complaint = '';

  private constructor(socket: Socket) {
    this.#socket = socket;
    const link = Duplex.from({ readable: Readable.from(this.#output(), { objectMode: false }), writable: socket });
    this.#session = connect('http://relay', { ...sessionOptions, createConnection: () => link });
    this.#session.on('error', () => {}).once('connect', (session) => session.setLocalWindowSize(sessionWindowBytes));
    this.closed = new Promise((resolve) => socket.once('close', () => resolve()));
    this.#session.once('close', () => socket.destroy());
  }

  /** Starts one in a running container of the helper image. */
  static async start(engine: Engine, containerId: string): Promise<Relay> {
    const program = await readFile(distFile('programs/docker-relay.cjs'));
    const Cmd = ['node', '--max-semi-space-size=2', '--eval', loader, String(program.length)];
    const { socket } = await startExec(engine, containerId, { Cmd, AttachStdin: true });
    socket.write(program);
    return new Relay(socket);
  }

  async call<Name extends keyof Calls>(
    name: Name,
    ...[input]: Parameters<Calls[Name]>
  ): Promise<Awaited<ReturnType<Calls[Name]>>> {
    const answer = await json(await this.#request({ ':path': `/${name}` }, JSON.stringify(input ?? {})));
    return (answer as { result: Awaited<ReturnType<Calls[Name]>> }).result;
  }

  open<Name extends keyof Channels>(name: Name, input: Parameters<Channels[Name]>[0]): Promise<Duplex> {
    return this.#request({ ':path': `/${name}`, input: JSON.stringify(input) });
  }

  close(): void {
    this.#session.destroy();
    this.#socket.destroy();
  }

  #request(headers: Record<string, string>, body?: string): Promise<ClientHttp2Stream> {
    return new Promise((resolve, reject) => {
      const lost = (): void => {
        const why = oneLine(this.#complaint) || 'the engine has stopped, or has stopped the container';
        reject(new PinnaceError(`the link to Pinnace's helper in the Docker engine is lost: ${why}`));
      };
      if (this.#session.destroyed || this.#session.closed) return lost();
      const stream = this.#session.request({ ':method': 'POST', ...headers });
      stream.on('error', () => {}).once('close', lost);
      stream.once('response', (response) => {
        if (response[':status'] === 200) return resolve(stream);
        json(stream.off('close', lost).end()).then((failure) => {
          const { message, code } = failure as Failure;
          reject(Object.assign(new PinnaceError(message), { code }));
        }, lost);
      });
      if (body !== undefined) stream.end(body);
    });
  }

  async *#output(): AsyncGenerator<Buffer> {
    for await (const { stream, bytes } of outputOf(this.#socket)) {
      if (stream === 'stdout') yield bytes;
      else this.#complaint = (this.#complaint + bytes.toString()).slice(-500);
    }
  }
}
