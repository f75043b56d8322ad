import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { onAbort } from '../../base/environment.ts';
import { messageOf, PinnaceError } from '../../base/errors.ts';
import type { PortForward, PortForwardOptions } from '../options.ts';
import type { Transport } from '../transport.ts';
import { collect, openSession } from './session.ts';

const protocol = 'portforward.k8s.io';

export async function forwardPort(
  transport: Transport,
  path: string,
  port: number,
  options: PortForwardOptions,
): Promise<PortForward> {
  const { localPort = 0, signal, onError = (error) => process.emitWarning(error) } = options;
  if (!(Number.isInteger(port) && port > 0 && port < 65_536))
    throw new PinnaceError(`cannot forward the port ${port}: it must be from 1 to 65535.`);
  // A missing pod or permission is told now, and not at the first connection.
  (await openSession(transport, protocol, { path, signal })).socket.destroy();

  const connections = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true }, (local) => {
    connections.add(local);
    local.on('error', () => local.destroy()).once('close', () => connections.delete(local));
    carry(local, transport, path, port).catch((error: Error) => {
      onError(error);
      local.destroy();
    });
  });
  await once(server.listen(localPort, '127.0.0.1'), 'listening').catch((cause: unknown) => {
    throw new PinnaceError(`cannot listen on the port ${localPort}: ${messageOf(cause)}`, { cause });
  });
  const { port: boundPort } = server.address() as AddressInfo;
  const close = async (): Promise<void> => {
    for (const local of connections) local.destroy();
    await new Promise((resolve) => server.close(resolve));
  };
  server.once(
    'close',
    onAbort(signal, () => void close()),
  );
  return { port: boundPort, close, [Symbol.asyncDispose]: close };
}

/** Each connection has its own session: there is no flow control, so a slow one would hold up the others. */
async function carry(local: Socket, transport: Transport, path: string, port: number): Promise<void> {
  const { socket, session } = await openSession(transport, protocol, { path });
  if (local.destroyed) return void socket.destroy();
  const headers = { port: String(port), requestid: '0' };
  const complaint = collect(session.open({ ...headers, streamtype: 'error' }).end());
  const data = session.open({ ...headers, streamtype: 'data' });
  local
    .once('close', () => socket.destroy())
    .pipe(data)
    .pipe(local);
  data.once('close', () => local.destroySoon());
  const message = await complaint;
  if (message) throw new PinnaceError(message);
}
