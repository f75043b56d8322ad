import type { X509Certificate } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { apiError } from '../../api/errors.ts';
import type { MaybePromise } from '../../base/collections.ts';
import type { User } from '../call.ts';
import type { Server } from '../server.ts';

const anonymous: User = { username: 'system:anonymous', groups: ['system:unauthenticated'] };

/** What the TLS handshake showed. It is the same object for all requests of a connection. */
export interface Peer {
  readonly certificate?: X509Certificate;
  /** Whether the cluster's authority signed the certificate. */
  readonly verified: boolean;
}

/** Who sent a request over HTTP, after impersonation. Throws Unauthorized or Forbidden. */
export function authenticate(
  _server: Server,
  headers: IncomingHttpHeaders,
  { certificate, verified }: Peer,
): MaybePromise<User> {
  if (certificate && verified) {
    const values = (key: string): string[] =>
      certificate.subject
        .split('\n')
        .filter((line) => line.startsWith(key))
        .map((line) => line.slice(key.length));
    return { username: values('CN=')[0] ?? '', groups: [...values('O='), 'system:authenticated'] };
  }
  if (certificate || headers.authorization) throw apiError('Unauthorized', 'Unauthorized');
  return anonymous;
}
