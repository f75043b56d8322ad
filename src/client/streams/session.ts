import type { Duplex } from 'node:stream';
import { SpdySession } from '../../base/spdy/session.ts';
import type { ApiRequest, Transport } from '../transport.ts';
import { upgradeOn } from '../tuned-transport.ts';

/** Turns a request into a SPDY session that speaks `protocol`. */
export async function openSession(
  transport: Transport,
  protocol: string,
  request: Omit<ApiRequest, 'method'>,
): Promise<{ socket: Duplex; session: SpdySession }> {
  const headers = { connection: 'Upgrade', upgrade: 'SPDY/3.1', 'x-stream-protocol-version': protocol };
  const socket = await upgradeOn(transport, { ...request, method: 'POST', accept: '*/*', headers });
  const session = new SpdySession(socket);
  return { socket: socket.resume(), session };
}

/** All that a stream says, until it ends or is cut off. */
export function collect(stream: Duplex): Promise<string> {
  const chunks: Buffer[] = [];
  return new Promise((resolve) => {
    const done = (): void => resolve(Buffer.concat(chunks).toString());
    stream
      .on('data', (chunk: Buffer) => chunks.push(chunk))
      .once('end', done)
      .once('close', done);
  });
}
