import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** A way to a port on loopback that a test can break. */
export async function startRelay(target: string) {
  const sockets = new Set<Socket>();
  let state: 'open' | 'cut' | 'stalled' = 'open';
  const server = createServer({ noDelay: true }, (near) => {
    if (state === 'cut') return void near.destroy();
    const far = connect({ host: '127.0.0.1', port: Number(target.split(':')[1]), noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on('data', (chunk) => to.write(chunk)).on('error', () => {});
      from.on('close', () => (sockets.delete(from), to.destroySoon()));
      if (state === 'stalled') from.pause();
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const become = (next: typeof state, act: (socket: Socket) => void) => () => {
    state = next;
    sockets.forEach(act);
  };
  const cut = become('cut', (socket) => socket.destroy());
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** Ends its connections, and those to come. */
    cut,
    /** Holds all bytes back, and delivers them late. */
    stall: become('stalled', (socket) => socket.pause()),
    mend: become('open', (socket) => socket.resume()),
    close: () => (cut(), void server.close()),
  };
}
