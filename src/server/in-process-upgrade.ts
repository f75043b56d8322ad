import { type Duplex, duplexPair } from 'node:stream';
import { badRequest } from '../api/errors.ts';
import { onAbort } from '../base/environment.ts';
import type { Reply } from './exchange.ts';

/** Gives an upgraded request a pair of streams for its socket, and resolves with the client's end. */
export async function upgradeInProcess(
  exchange: (signal: AbortSignal) => Promise<Reply>,
  serverStops: AbortSignal,
): Promise<Duplex> {
  const hungUp = new AbortController();
  const { upgrade } = await exchange(hungUp.signal);
  if (!upgrade) throw badRequest('the server did not switch protocols');
  const [near, far] = duplexPair();
  const hangUp = (): void => {
    near.destroy();
    far.destroy();
    hungUp.abort();
  };
  near.once('close', hangUp).once('close', onAbort(serverStops, hangUp));
  // What the server said last may not have been read yet.
  far.once('close', () => near.readableEnded || near.push(null));
  upgrade(far);
  await skipResponseHead(near);
  return near;
}

async function skipResponseHead(socket: Duplex): Promise<void> {
  let received = Buffer.of();
  for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
    received = Buffer.concat([received, chunk as Buffer]);
    const end = received.indexOf('\r\n\r\n');
    if (end >= 0) return socket.unshift(received.subarray(end + 4));
  }
}
