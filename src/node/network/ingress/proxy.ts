// Passes HTTP/1.1 requests on to their backends, and whatever protocol the two switch to.
import {
  type ClientRequest,
  createServer,
  type IncomingMessage,
  request,
  type Server,
  ServerResponse,
} from 'node:http';
import type { Socket } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { messageOf } from '../../../base/errors.ts';
import { splice } from '../loopback/tcp.ts';
import { NoBackendError } from './backends.ts';

/** Gives nothing where no rule fits. */
export type Route = (host: string, path: string) => Promise<Duplex> | undefined;

const hopByHop = /^(connection|keep-alive|proxy-.*|te|upgrade|http2-settings)$/i;
const ours = /^(x-forwarded-.*|x-real-ip|forwarded|expect)$/i;

/** It does not listen: emit `connection` on it. */
export function createProxy(route: Route): Server {
  const options = { requestTimeout: 0, headersTimeout: 0, keepAliveTimeout: 75_000, maxHeaderSize: 65_536 };
  const server = createServer(options, (incoming, response) => {
    void forward(route, incoming, response, ['Connection', 'close']).then(
      (outgoing) => outgoing && incoming.pipe(outgoing),
    );
  });
  return server.on('upgrade', (incoming: IncomingMessage, client: Socket, early: Buffer) => {
    client.on('error', () => {}).unshift(early);
    // For any answer but a switch.
    const response = new ServerResponse(incoming).once('finish', () => client.destroySoon());
    response.shouldKeepAlive = false;
    response.assignSocket(client);
    const upgrade = ['Connection', 'Upgrade', 'Upgrade', incoming.headers.upgrade ?? ''];
    void forward(route, incoming, response, upgrade).then((outgoing) => {
      outgoing?.once('upgrade', ({ statusMessage, rawHeaders }, backend, first) => {
        response.detachSocket(client);
        const lines = pairsOf(rawHeaders).map(([name, value]) => `${name}: ${value}\r\n`);
        client.write(`HTTP/1.1 101 ${statusMessage}\r\n${lines.join('')}\r\n`, 'latin1');
        backend.unshift(first);
        splice(client, backend);
      });
      // Node leaves the body of such a request unread, and Java's client offers HTTP/2 with each that it sends.
      if (outgoing) sendBody(client, outgoing, Number(incoming.headers['content-length'] ?? 0));
    });
  });
}

function sendBody(client: Socket, outgoing: ClientRequest, length: number): void {
  if (length <= 0) return void outgoing.end();
  client.once('readable', () => {
    const chunk = (client.read(Math.min(length, client.readableLength)) as Buffer | null) ?? Buffer.of();
    if (!client.readableEnded) outgoing.write(chunk, () => sendBody(client, outgoing, length - chunk.length));
  });
}

/** Gives the request to the backend, whose body is still to be sent, unless the client has been refused. */
async function forward(
  route: Route,
  incoming: IncomingMessage,
  response: ServerResponse,
  hop: string[],
): Promise<ClientRequest | undefined> {
  const refuse = (status: number, why: string): undefined => {
    if (response.headersSent) return;
    response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8', 'x-content-type-options': 'nosniff' });
    response.end(`${status} ${why}\n`);
    incoming.unpipe().resume();
  };
  const { method, url = '/', headers, rawHeaders } = incoming;
  const host = headers.host?.replace(/:\d*$/, '') ?? '';
  const target = URL.canParse(url) ? url : `http://host${url}`;
  if (!URL.canParse(target)) return refuse(400, 'bad request');
  try {
    // Dots are resolved first, so that /public/../private does not get the rule of /public.
    const connection = await route(host, new URL(target).pathname);
    if (!connection) return refuse(404, 'page not found');
    if (incoming.socket.destroyed) return void connection.destroy();
    response.once('close', () => connection.destroy());
    const sent = [...without(rawHeaders, hopByHop, ours), ...forwardingHeaders(incoming), ...hop];
    return request({ method, path: url, headers: sent, createConnection: () => connection, maxHeaderSize: 65_536 })
      .on('error', (error) => refuse(502, `bad gateway: ${messageOf(error)}`))
      .once('response', (answer) => {
        const status = answer.statusCode ?? 0;
        if (status < 100) return refuse(502, `bad gateway: the status was ${status}`);
        response.writeHead(status, without(answer.rawHeaders, hopByHop, /^transfer-encoding$/i)).flushHeaders();
        pipeline(answer, response, () => {});
      });
  } catch (error) {
    if (error instanceof NoBackendError) return refuse(503, `service unavailable: ${error.message}`);
    return refuse(502, `bad gateway: ${messageOf(error)}`);
  }
}

function forwardingHeaders({ socket, headers }: IncomingMessage): string[] {
  const client = socket.remoteAddress ?? '';
  return Object.entries({
    'X-Forwarded-For': client,
    'X-Real-IP': client,
    'X-Forwarded-Host': headers.host ?? '',
    'X-Forwarded-Port': String(socket.localPort),
    'X-Forwarded-Proto': socket instanceof TLSSocket ? 'https' : 'http',
  }).flat();
}

function pairsOf(rawHeaders: readonly string[]): [string, string][] {
  return rawHeaders.flatMap((name, index) => (index % 2 === 0 ? [[name, rawHeaders[index + 1] ?? '']] : []));
}

function without(rawHeaders: readonly string[], ...names: RegExp[]): string[] {
  return pairsOf(rawHeaders)
    .filter(([name]) => !names.some((pattern) => pattern.test(name)))
    .flat();
}
