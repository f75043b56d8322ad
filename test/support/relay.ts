import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** A way to a port on loopback that a test can break. The pattern finds a sender's name in what it sends. */
export async function startRelay(target: string, senderPattern?: RegExp) {
  const sockets = new Set<Socket>();
  const senders = new WeakMap<Socket, string>();
  let banned: string | undefined;
  let state: 'open' | 'cut' | 'stalled' = 'open';
  const server = createServer({ noDelay: true }, (near) => {
    if (state === 'cut') return void near.destroy();
    const far = connect({ host: '127.0.0.1', port: Number(target.split(':')[1]), noDelay: true });
    near.on('data', (chunk) => {
      const [, sender] = senderPattern?.exec(chunk.toString('latin1')) ?? [];
      if (sender) senders.set(near, sender);
      if (sender && sender === banned) far.destroy();
    });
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
    /** The same for one sender. Undefined lets it through again. */
    ban(sender: string | undefined) {
      banned = sender;
      for (const socket of sockets) if (sender && senders.get(socket) === sender) socket.destroy();
    },
    /** Holds all bytes back, and delivers them late. */
    stall: become('stalled', (socket) => socket.pause()),
    mend: become('open', (socket) => socket.resume()),
    close: () => (cut(), void server.close()),
  };
}
