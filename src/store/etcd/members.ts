import { readFileSync } from 'node:fs';
import { createSecureContext, type SecureContextOptions } from 'node:tls';
import { type ApiError, apiError, internalError } from '../../api/errors.ts';
import { realClock } from '../../base/clock.ts';
import { delay } from '../../base/delay.ts';
import { messageOf, PinnaceError } from '../../base/errors.ts';
import type { EtcdAccess } from './address.ts';
import { Link, StatusError } from './link.ts';

/** Long enough for etcd to elect a leader, and for us to pass over a member that is frozen. */
export const patienceMs = 10_000;
const roundPauseMs = 100;
/** By these gRPC statuses etcd refuses the request itself, so another member would too. */
const refusals = { invalid: 3, denied: 7, exhausted: 8, precondition: 9, outOfRange: 11, unknownMethod: 12, login: 16 };

interface Attempt {
  /** False for a write, which is not sent again once a member may have taken it. */
  readonly mayRepeat: boolean;
  readonly timeoutMs?: number;
}

/** Talks to one member at a time, and goes on to the next when that one fails. */
export class Members {
  readonly #members: readonly string[];
  readonly #access: EtcdAccess;
  readonly #links = new Set<Link>();
  readonly #closed = new AbortController();
  #turn = 0;
  #hasAnswered = false;
  #link: Link | undefined;

  constructor(members: readonly string[], access: EtcdAccess) {
    this.#members = members;
    this.#access = access;
  }

  get closed(): AbortSignal {
    return this.#closed.signal;
  }

  async call(method: string, request: Uint8Array, { mayRepeat, timeoutMs = patienceMs }: Attempt): Promise<Buffer> {
    const faults = new Map<string, string>();
    for (const began = performance.now(); performance.now() - began < patienceMs;) {
      const [link, member] = [this.#current(), this.#member];
      let isSent = false;
      try {
        await link.ready;
        this.#hasAnswered = true;
        isSent = link.isUsable;
        let answer: Buffer = Buffer.of();
        await link.call(method, request, { timeoutMs, onMessage: (message) => (answer = message) });
        return answer;
      } catch (error) {
        if (error instanceof StatusError && Object.values(refusals).includes(error.status)) throw refusalOf(error);
        this.#leave(link);
        const cause = causeOf(error);
        if (isSent && !mayRepeat && !cause.includes('no leader')) throw uncertainWrite(`${member}: ${cause}`);
        if (faults.has(member)) await delay(realClock, roundPauseMs, this.closed);
        faults.set(member, cause);
      }
    }
    const causes = [...faults].map(([member, cause]) => `${member}: ${cause}`).join('; ');
    const hint = this.#hasAnswered || tlsOf(this.#access) ? '' : '. If it uses TLS, give --etcd-cafile.';
    throw apiError('ServiceUnavailable', `cannot reach etcd (${causes})${hint}`);
  }

  /** Runs until the member fails, or until `onMessage` throws, and then rejects. */
  async follow(method: string, request: Uint8Array, onMessage: (message: Buffer) => void): Promise<void> {
    const link = this.#current();
    try {
      await link.ready;
      await link.call(method, request, { staysOpen: true, onMessage });
    } finally {
      this.#leave(link);
    }
  }

  /** For a member that answers, but whose watch has fallen silent. */
  moveOn(): void {
    if (this.#link) this.#leave(this.#link);
  }

  close(): void {
    this.#closed.abort();
    for (const link of this.#links) link.destroy();
  }

  get #member(): string {
    return this.#members[this.#turn % this.#members.length] ?? '';
  }

  #current(): Link {
    if (this.closed.aborted) throw apiError('ServiceUnavailable', 'the store is closed');
    if (this.#link) return this.#link;
    const link = new Link(this.#member, tlsOf(this.#access));
    this.#links.add(link);
    link.onClose(() => this.#links.delete(link));
    return (this.#link = link);
  }

  #leave(link: Link): void {
    if (this.#link !== link) return;
    this.#link = undefined;
    this.#turn++;
    link.retire();
  }
}

export function uncertainWrite(cause: string): ApiError {
  return apiError('Timeout', `etcd did not confirm the write, which may or may not be stored (${cause})`);
}

/** Read for each connection, so that renewed files need no restart. */
function tlsOf({ caFile, certFile, keyFile }: EtcdAccess): SecureContextOptions | undefined {
  if (!caFile && !certFile && !keyFile) return undefined;
  if (!certFile !== !keyFile) throw new PinnaceError('give both --etcd-certfile and --etcd-keyfile, or neither.');
  const read = (path: string | undefined): string | undefined => {
    const text = path && new TextDecoder().decode(readFileSync(path));
    if (path && !text?.includes('-----BEGIN ')) throw new Error(`${path} is not PEM`);
    return text;
  };
  try {
    const files = { ca: read(caFile), cert: read(certFile), key: read(keyFile) };
    createSecureContext(files);
    return files;
  } catch (error) {
    throw new PinnaceError(`cannot use the certificates for etcd: ${causeOf(error)}`, { cause: error });
  }
}

/** OpenSSL's own message is a line of codes. */
function causeOf(error: unknown): string {
  const isFromOpenSsl = error instanceof Error && 'library' in error && 'reason' in error;
  return isFromOpenSsl ? String(error.reason) : messageOf(error);
}

function refusalOf({ status, message }: StatusError): ApiError {
  if (/too large|larger than max/.test(message))
    return apiError('RequestEntityTooLarge', `the object is larger than etcd's --max-request-bytes: ${message}`);
  if (status === refusals.outOfRange) return apiError('Expired', message);
  if (message.includes('too many requests')) return apiError('TooManyRequests', message, { retryAfterSeconds: 1 });
  return internalError(`etcd refused the request: ${message}`);
}
