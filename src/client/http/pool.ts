import { Agent, type AgentOptions, type ClientRequest, request } from 'node:http';
import { connect as connectTcp, isIP, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { checkServerIdentity, connect as connectTls, createSecureContext, type SecureContext } from 'node:tls';
import type { Credential } from './credentials.ts';
import type { Endpoint } from './endpoint.ts';
import { hostOf, portOf, tunnel } from './proxy.ts';

// An idle connection is dropped sooner than servers and load balancers drop it, as a write that crosses their goodbye is lost.
const agentOptions: AgentOptions = { keepAlive: true, timeout: 25_000 };
const keepAliveMs = 15_000;

/** The connections to one server that show one client certificate. */
export class Pool extends Agent {
  readonly cert: string | undefined;
  readonly #endpoint: Endpoint;
  readonly #secureContext: SecureContext | undefined;

  constructor(endpoint: Endpoint, { cert, key }: Credential) {
    super(agentOptions);
    this.cert = cert;
    this.#endpoint = endpoint;
    if (endpoint.server.protocol === 'https:')
      this.#secureContext = createSecureContext({ ca: endpoint.authority, cert, key });
  }

  request(method: string, path: string, headers: Record<string, string | string[]>): ClientRequest {
    const { server } = this.#endpoint;
    return request({
      agent: this,
      method,
      path: server.pathname.replace(/\/$/, '') + path,
      headers: { host: server.host, ...headers },
    });
  }

  /** When one connection has died in silence, those that lay idle beside it have mostly died too. */
  dropIdle(): void {
    for (const socket of Object.values(this.freeSockets).flat()) socket?.destroy();
  }

  override createConnection(_options: unknown, done?: (error: Error | null, socket: Duplex) => void): undefined {
    const { proxy, server } = this.#endpoint;
    const dialled = proxy ? tunnel(proxy, server) : undefined;
    if (dialled) dialled.then((socket) => done?.(null, this.#secured(socket)), done as (error: Error) => void);
    else done?.(null, this.#secured(connectTcp(portOf(server), hostOf(server))));
  }

  #secured(socket: Socket): Socket {
    const { server, insecure, serverName = hostOf(server) } = this.#endpoint;
    socket.setNoDelay().setKeepAlive(true, keepAliveMs);
    if (!this.#secureContext) return socket;
    return connectTls({
      socket,
      secureContext: this.#secureContext,
      servername: isIP(serverName) ? undefined : serverName,
      checkServerIdentity: (_, certificate) => checkServerIdentity(serverName, certificate),
      rejectUnauthorized: !insecure,
    });
  }
}
