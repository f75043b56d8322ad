import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Bind } from './ports.ts';

export function tcpListener(onConnection: (socket: Socket) => void): Bind {
  return async (port, ip) => {
    const sockets = new Set<Socket>();
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
      sockets.add(socket.on('error', () => {}).once('close', () => sockets.delete(socket)));
      onConnection(socket);
    });
    await once(server.listen(port, ip), 'listening');
    server.on('error', () => {});
    return {
      port: (server.address() as AddressInfo).port,
      close() {
        server.close();
        for (const socket of sockets) socket.destroy();
      },
    };
  };
}

/** Each direction ends by itself. When one side is gone, the other first takes what is still on its way. */
export function splice(a: Duplex, b: Duplex): void {
  for (const [from, to] of [
    [a, b],
    [b, a],
  ] as const) {
    const gone = (): Duplex => (from.readableEnded ? to.end(() => to.destroy()) : to.destroy());
    if (from.destroyed) gone();
    else
      from
        .on('error', () => {})
        .once('close', gone)
        .pipe(to);
  }
}
