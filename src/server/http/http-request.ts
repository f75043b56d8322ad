import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import { type ApiError, apiError, badRequest } from '../../api/errors.ts';
import type { Request } from '../exchange.ts';
import { limits } from '../limits.ts';

const tooLarge = (): ApiError =>
  apiError('RequestEntityTooLarge', `Request entity too large: limit is ${limits.bodyBytes}`);

/** A request that came over HTTP/1.1 or HTTP/2. */
export class HttpRequest implements Request {
  readonly method: string;
  readonly path: string;
  readonly query: URLSearchParams;
  readonly headers: IncomingHttpHeaders;
  readonly wantsUpgrade: boolean;
  readonly #incoming: Readable;
  #gone = false;
  #aborter: AbortController | undefined;

  constructor(method: string, url: string, headers: IncomingHttpHeaders, incoming: Readable, wantsUpgrade = false) {
    const mark = url.indexOf('?');
    this.method = method;
    this.path = mark < 0 ? url : url.slice(0, mark);
    this.query = new URLSearchParams(mark < 0 ? '' : url.slice(mark + 1));
    this.headers = headers;
    this.wantsUpgrade = wantsUpgrade;
    this.#incoming = incoming;
  }

  // Few requests look at it, and making one costs as much as answering a small GET.
  get signal(): AbortSignal {
    this.#aborter ??= new AbortController();
    if (this.#gone) this.#aborter.abort();
    return this.#aborter.signal;
  }

  /** The reply is complete, or the caller has gone. */
  close(): void {
    this.#gone = true;
    this.#aborter?.abort();
  }

  bodyStream(): Readable {
    return this.#incoming;
  }

  body(): Promise<Buffer> {
    const incoming = this.#incoming;
    return new Promise((resolve, reject) => {
      if (Number(this.headers['content-length']) > limits.bodyBytes) return reject(tooLarge());
      const chunks: Buffer[] = [];
      let size = 0;
      const finish = (error?: ApiError): void => {
        clearTimeout(timeout);
        incoming.off('data', collect).off('close', cutOff);
        if (error) reject(error);
        else resolve(chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks));
      };
      const collect = (chunk: Buffer): void => {
        size += chunk.length;
        if (size > limits.bodyBytes) finish(tooLarge());
        else chunks.push(chunk);
      };
      const cutOff = (): void => finish(badRequest('the request ended before its body did'));
      const timeout = setTimeout(
        () => finish(apiError('Timeout', 'Timeout: the body of the request did not arrive')),
        limits.bodyMs,
      );
      // An empty body ends by itself, which may be before anybody asks for it.
      if (incoming.readableEnded) finish();
      else if (incoming.destroyed) cutOff();
      else incoming.on('data', collect).on('end', finish).on('close', cutOff);
    });
  }
}
