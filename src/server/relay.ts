// Passes a request on to another HTTP server, and its answer back, also where the two switch protocols.
import type { ClientRequest, IncomingHttpHeaders, IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { apiError } from '../api/errors.ts';
import { onAbort } from '../base/environment.ts';
import { messageOf } from '../base/errors.ts';
import type { Reply, Request } from './exchange.ts';

const hopByHop = /^(:.*|connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|http2-settings)$/;
const credentials = /^(authorization|impersonate-.*|x-remote-.*)$/;

function without(headers: IncomingHttpHeaders, ...patterns: RegExp[]): IncomingHttpHeaders {
  const isKept = (name: string): boolean => !patterns.some((pattern) => pattern.test(name));
  return Object.fromEntries(Object.entries(headers).filter(([name, value]) => value !== undefined && isKept(name)));
}

/** The request's headers for the next server. What the caller says about its identity stays here. */
export function forwardedHeaders({ headers, wantsUpgrade }: Request): IncomingHttpHeaders {
  const forwarded = without(headers, hopByHop, credentials);
  if (!wantsUpgrade) return forwarded;
  const protocols = headers['sec-websocket-protocol']
    ?.split(/, */)
    .filter((name) => !name.startsWith('base64url.bearer.'));
  return {
    ...forwarded,
    connection: 'Upgrade',
    upgrade: headers.upgrade,
    ...(protocols && { 'sec-websocket-protocol': protocols.join(', ') }),
  };
}

/** Sends the request's body through `outgoing`. Rejects with ServiceUnavailable if no answer comes. */
export function relay(request: Request, outgoing: ClientRequest): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const fail = (error: unknown): void =>
      reject(apiError('ServiceUnavailable', `error trying to reach service: ${messageOf(error)}`));
    const detach = onAbort(request.signal, () => fail(request.signal.reason));
    outgoing.on('error', fail).on('close', detach);
    outgoing.on('response', (response) => {
      const headers = without(response.headers, hopByHop);
      if (response.headers['transfer-encoding']) delete headers['content-length'];
      resolve({ status: response.statusCode, headers, stream: response });
    });
    if (!request.wantsUpgrade) return void request.bodyStream().pipe(outgoing);
    outgoing.end().on('upgrade', (response, backend, early) => {
      backend.on('error', fail).unshift(early);
      onAbort(request.signal, () => backend.destroy());
      resolve({ upgrade: (caller) => join(caller, backend, response) });
    });
  });
}

function join(caller: Duplex, backend: Duplex, { statusMessage, rawHeaders }: IncomingMessage): void {
  const headers = rawHeaders.map((text, index) => (index % 2 === 0 ? `${text}: ` : `${text}\r\n`));
  caller.write(`HTTP/1.1 101 ${statusMessage}\r\n${headers.join('')}\r\n`, 'latin1');
  caller.pipe(backend).pipe(caller);
  backend.on('close', () => caller.end(() => caller.destroy()));
}
