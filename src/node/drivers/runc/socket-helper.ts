// A program that runs in another network namespace, opens sockets there, and hands them to its parent.
// A socket stays in the namespace where it was made, so no byte passes through this process.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { codeOf, messageOf } from '../../../base/errors.ts';

export interface SocketRequest {
  readonly id: number;
  readonly open: keyof typeof openers;
  readonly host: string;
  readonly port: number;
}

export interface SocketReply {
  readonly id: number;
  readonly error?: { readonly message: string; readonly code: string | undefined };
}

const connectTimeoutMs = 30_000;

const openers = {
  async connection({ id, host, port }: SocketRequest): Promise<void> {
    // Paused, so that a server's greeting is left for the parent to read.
    const socket = connect({ host, port, timeout: connectTimeoutMs }).pause();
    socket.once('timeout', () => socket.destroy(new Error(`dial tcp ${host}:${port}: i/o timeout`)));
    await once(socket, 'connect').catch((error: Error) => {
      // People search for the words that Kubernetes uses.
      if (codeOf(error) === 'ECONNREFUSED') error.message = `dial tcp ${host}:${port}: connect: connection refused`;
      throw error;
    });
    process.send?.({ id }, socket.setTimeout(0));
  },
  async listener({ id, host, port }: SocketRequest): Promise<void> {
    const server = createServer().listen(port, host);
    await once(server, 'listening');
    process.send?.({ id }, server, undefined, () => server.close());
  },
  async datagrams({ id, host, port }: SocketRequest): Promise<void> {
    const socket = createSocket('udp4').bind(port, host);
    await once(socket, 'listening');
    process.send?.({ id }, socket, undefined, () => socket.close());
  },
};

process.on('message', (request: SocketRequest) => {
  openers[request.open](request).catch((error: unknown) => {
    process.send?.({ id: request.id, error: { message: messageOf(error), code: codeOf(error) } } satisfies SocketReply);
  });
});
process.on('disconnect', () => process.exit());
