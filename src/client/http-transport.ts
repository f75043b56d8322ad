import type { IncomingMessage } from 'node:http';
import { Agent, type AgentOptions, request as httpsRequest } from 'node:https';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { parseJson, stringifyJson } from '../base/json.ts';
import { readWatchEvents, refusalIn } from './responses.ts';
import { type ApiRequest, searchParamsOf, type Transport, type WatchEvent } from './transport.ts';

export interface Endpoint {
  readonly server: string;
  readonly token?: string;
  readonly tls: AgentOptions;
}

export class HttpTransport implements Transport {
  readonly sharesObjects = false;
  readonly #endpoint: Endpoint;
  readonly #agent: Agent;

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
    this.#agent = new Agent({ keepAlive: true, ...endpoint.tls });
  }

  async send(request: ApiRequest): Promise<unknown> {
    return parseJson(await text(await this.read(request)));
  }

  watch(request: ApiRequest, onEvent: (event: WatchEvent) => void): Promise<void> {
    return readWatchEvents(() => this.read(request), onEvent, request.signal);
  }

  async read({
    method,
    path,
    query,
    body,
    contentType = 'application/json',
    accept = 'application/json',
    signal,
  }: ApiRequest): Promise<Readable> {
    const { server, token } = this.#endpoint;
    const content = body === undefined ? '' : stringifyJson(body);
    const headers = {
      accept,
      'content-type': contentType,
      'content-length': Buffer.byteLength(content),
      'user-agent': 'pinnace',
      ...(token && { authorization: `Bearer ${token}` }),
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      httpsRequest(
        `${server}${path}?${searchParamsOf(query).toString()}`,
        { method, headers, signal, agent: this.#agent },
        resolve,
      )
        .on('error', reject)
        .end(content);
    });
    const code = response.statusCode ?? 0;
    if (code < 300) return response;
    throw await refusalIn(response, code);
  }
}
