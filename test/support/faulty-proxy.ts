import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { onTestFinished } from 'vitest';
import { ApiError } from '../../src/api/errors.ts';
import type { Client } from '../../src/client/client.ts';
import { connect, type ConnectOptions } from '../../src/client/connect.ts';

/** A status to answer with; or to never answer, hang up, hang up in the middle, or end a watch with an Expired event. */
export type Fault = number | 'stall' | 'cut' | 'truncate' | 'expire';

const expired = { type: 'ERROR', object: { kind: 'Status', code: 410, reason: 'Expired', message: 'too old' } };

/** A server on loopback until the test ends, and a way to make clients of it. */
export async function serveOnLoopback(handle: (request: IncomingMessage, response: ServerResponse) => void) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const kubeconfig = {
    'current-context': 'test',
    clusters: [{ name: 'test', cluster: { server: url } }],
    contexts: [{ name: 'test', context: { cluster: 'test' } }],
  };
  return { server, url, kubeconfig, connect: (options: ConnectOptions = {}) => connect({ kubeconfig, ...options }) };
}

/** Passes reads on to the cluster of `client`. Each list and each watch first uses up a fault, if one is left for it. */
export async function startFaultyProxy(client: Client) {
  const faults = { list: [] as Fault[], watch: [] as Fault[] };
  const counts = { list: 0, watch: 0 };
  const watches = new Set<{ stall(): void; cut(): void }>();

  const { kubeconfig, connect: connectToProxy } = await serveOnLoopback((request, response) => {
    const { pathname: path, searchParams } = new URL(request.url ?? '', 'http://proxy');
    const verb = searchParams.has('watch') ? 'watch' : 'list';
    const fault = faults[verb].shift();
    counts[verb]++;
    if (fault === 'stall') return;
    if (fault === 'cut') return void response.destroy();
    if (fault === 'truncate') return void response.write('{"type":"ADD', () => response.destroy());
    if (fault === 'expire') return void response.end(`${JSON.stringify(expired)}\n`);
    if (fault) return void response.writeHead(fault).end('from the proxy');

    const gone = new AbortController();
    response.once('close', () => gone.abort());
    client.transport.read({ method: 'GET', path, query: Object.fromEntries(searchParams), signal: gone.signal }).then(
      (body) => {
        response.flushHeaders();
        pipeline(body, response, () => {});
        if (verb === 'list') return;
        const watch = { stall: () => void body.unpipe(), cut: () => void response.destroy() };
        watches.add(watch);
        response.once('close', () => watches.delete(watch));
      },
      (error: unknown) =>
        error instanceof ApiError
          ? response.writeHead(error.code).end(JSON.stringify(error.toStatus()))
          : response.destroy(),
    );
  });

  /** Breaks the watches that are open now. */
  const disturb = (how: 'stall' | 'cut') => watches.forEach((watch) => watch[how]());
  return { kubeconfig, connect: connectToProxy, faults, counts, watches, disturb };
}
