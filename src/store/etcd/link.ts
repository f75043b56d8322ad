// gRPC to one member, over HTTP/2: https://github.com/grpc/grpc/blob/master/doc/PROTOCOL-HTTP2.md
import { type ClientHttp2Session, connect, type IncomingHttpHeaders } from 'node:http2';
import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { connect as connectTls, type SecureContextOptions } from 'node:tls';

/** The end of a call by a gRPC status other than OK. */
export class StatusError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export interface CallOptions {
  readonly timeoutMs?: number;
  /** For a watch, which etcd may end when the request ends. */
  readonly staysOpen?: boolean;
  readonly onMessage: (message: Buffer) => void;
}

const greetingMs = 3000;
// etcd hangs up on a client that pings more often than every five seconds.
const pingEveryMs = 10_000;
const windowBytes = 8 * 2 ** 20;
const prefixBytes = 5;

export class Link {
  /** Resolves when the member has spoken. Before that, nothing was sent to it. */
  readonly ready: Promise<void>;
  readonly #socket: Socket;
  readonly #session: ClientHttp2Session;
  readonly #watchEnders = new Set<(error: Error) => void>();

  constructor(member: string, tls: SecureContextOptions | undefined) {
    const url = new URL(`http://${member}`);
    const [host, port] = [url.hostname.replaceAll(/[[\]]/g, ''), Number(url.port || 80)];
    const servername = isIP(host) ? undefined : host;
    // Our own socket, because a session that is destroyed still waits for its peer to take what was written.
    const socket = tls ? connectTls({ ...tls, host, port, servername, ALPNProtocols: ['h2'] }) : connectTcp(port, host);
    const session = connect(`${tls ? 'https' : 'http'}://${member}`, {
      createConnection: () => socket,
      maxSessionMemory: 1024,
      settings: { initialWindowSize: windowBytes },
    });
    [this.#socket, this.#session] = [socket, session];
    this.ready = new Promise<void>((resolve, reject) => {
      const fail = (error: Error): void => (clearTimeout(timeout), reject(error), this.destroy());
      const timeout = setTimeout(fail, greetingMs, new Error('it does not answer'));
      session.once('remoteSettings', () => (clearTimeout(timeout), resolve())).on('error', fail);
      socket.on('error', fail).once('close', () => fail(new Error('it closed the connection')));
    }).then(() => {
      session.setLocalWindowSize(windowBytes);
      this.#keepPinging();
    });
  }

  get isUsable(): boolean {
    return !this.#session.closed && !this.#session.destroyed;
  }

  call(method: string, request: Uint8Array, { timeoutMs, staysOpen, onMessage }: CallOptions): Promise<void> {
    return new Promise((resolve, reject) => {
      const stream = this.#session.request({
        ':method': 'POST',
        ':path': `/etcdserverpb.${method}`,
        'content-type': 'application/grpc',
        te: 'trailers',
        // A member that is cut off from the others refuses at once, and ends its watches.
        hasleader: 'true',
      });
      const fail = (error: Error): void => (reject(error), void stream.destroy());
      const timeout = timeoutMs ? setTimeout(fail, timeoutMs, new Error('it does not answer')) : undefined;
      let isConfirmed = false;
      const conclude = ({ 'grpc-status': status, 'grpc-message': message = '' }: IncomingHttpHeaders): void => {
        if (status === '0') isConfirmed = true;
        else if (status) fail(new StatusError(Number(status), String(message)));
        if (status && stream.writable) stream.end();
      };
      const take = messageSplitter(onMessage);
      stream.on('response', conclude).on('trailers', conclude).on('error', reject);
      stream.on('data', (chunk: Buffer) => {
        try {
          take(chunk);
        } catch (error) {
          fail(error as Error);
        }
      });
      stream.once('close', () => {
        clearTimeout(timeout);
        this.#watchEnders.delete(fail);
        if (isConfirmed) resolve();
        else reject(new Error('it closed the connection'));
      });

      const framed = Buffer.concat([Buffer.alloc(prefixBytes), request]);
      framed.writeUInt32BE(request.length, 1);
      if (!staysOpen) return void stream.end(framed);
      this.#watchEnders.add(fail);
      stream.write(framed);
    });
  }

  /** Ends the watches. The other calls may still get their answers. */
  retire(): void {
    for (const end of this.#watchEnders) end(new Error('the connection was given up'));
    if (!this.isUsable) return;
    this.#session.close();
    // A member that is frozen never closes its side.
    const timeout = setTimeout(() => this.destroy(), pingEveryMs).unref();
    this.onClose(() => clearTimeout(timeout));
  }

  destroy(): void {
    this.#session.destroy();
    this.#socket.destroy();
  }

  onClose(listener: () => void): void {
    this.#socket.once('close', listener);
  }

  /** Nothing else tells a quiet watch from a lost member. */
  #keepPinging(): void {
    let isAnswered = true;
    const interval = setInterval(() => {
      if (!isAnswered || !this.isUsable) return this.destroy();
      isAnswered = false;
      this.#session.ping(() => (isAnswered = true));
    }, pingEveryMs);
    this.onClose(() => clearInterval(interval));
  }
}

/** Each message has a flag and its length before it. A long one is copied once, when all of it has come. */
function messageSplitter(onMessage: (message: Buffer) => void): (chunk: Buffer) => void {
  let chunks: Buffer[] = [];
  let [size, needed] = [0, prefixBytes];
  return (chunk) => {
    chunks.push(chunk);
    if ((size += chunk.length) < needed) return;
    let rest = Buffer.concat(chunks);
    for (;;) {
      needed = prefixBytes + (rest.length < prefixBytes ? 0 : rest.readUInt32BE(1));
      if (rest.length < needed) break;
      onMessage(rest.subarray(prefixBytes, needed));
      rest = rest.subarray(needed);
    }
    [chunks, size] = [[rest], rest.length];
  };
}
