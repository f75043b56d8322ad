import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

const digestOf = (text: string): Buffer => createHash('sha256').update(text).digest();

/** Another site's page may send requests here, also under a name of its own that resolves to loopback. */
export function isFromOwnPage({ headers: { host = '', origin } }: IncomingMessage): boolean {
  return /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host) && (origin === undefined || origin === `http://${host}`);
}

/** A browser cannot set headers on a WebSocket, so there the token is the name of the protocol. */
export function hasToken({ headers }: IncomingMessage, token: string): boolean {
  const given = headers['sec-websocket-protocol'] ?? headers.authorization?.replace(/^Bearer /, '') ?? '';
  return timingSafeEqual(digestOf(given), digestOf(token));
}
