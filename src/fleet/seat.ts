import { realClock } from '../base/clock.ts';
import { delay } from '../base/delay.ts';
import { onAbort } from '../base/environment.ts';
import { messageOf, PinnaceError } from '../base/errors.ts';
import type { PendingWork } from '../base/pending-work.ts';
import { connect } from '../client/connect.ts';
import { backOffMs } from '../client/errors.ts';
import { fingerprintOf } from './fingerprint.ts';
import { Member, type MemberContext } from './member.ts';
import type { ClusterConfig } from './source.ts';
import { watchPath } from './watch-path.ts';

export interface SeatContext extends MemberContext {
  /** Each member is pending until it has stopped. */
  readonly lives: PendingWork;
  /** Runs the before-start handlers, and then, in the same turn, `admit`. */
  readonly prepare: (member: Member, admit: () => void) => Promise<void>;
  readonly onAdd: (member: Member) => void;
  readonly onDelete: (member: Member) => void;
  readonly onFileChange: () => void;
}

interface Wish {
  readonly config: ClusterConfig;
  readonly fingerprint: string;
  /** Aborts when another config is wanted, or none. */
  readonly withdrawn: AbortController;
}

/** A member that ran this long was no failure, so its successor need not wait. */
const soundLifeMs = 10_000;

/** Keeps a member running under one name. Seats never wait for each other, so a dead cluster delays only itself. */
export class Seat {
  member: Member | undefined;
  /** Why the latest config has no member. */
  failure: Error | undefined;
  /** Resolves when the latest config has a member, or has failed once. */
  tried: Promise<void> = Promise.resolve();
  readonly #fleet: SeatContext;
  #wish: Wish | undefined;
  #file: { path: string; watching: AbortController } | undefined;
  #isClosed = false;

  constructor(fleet: SeatContext) {
    this.#fleet = fleet;
  }

  /** Reads nothing but local files. Calls must not overlap. */
  async want(config: ClusterConfig): Promise<void> {
    this.#watchFile(typeof config.kubeconfig === 'string' ? config.kubeconfig : undefined);
    const fingerprint = await fingerprintOf(config);
    const isSame = this.#wish?.fingerprint === fingerprint && this.#wish.config.client === config.client;
    if (isSame || this.#isClosed) return;
    this.#wish?.withdrawn.abort();
    const withdrawn = new AbortController();
    this.#wish = { config, fingerprint, withdrawn };
    this.tried = new Promise((tried) => void this.#keep(config, withdrawn.signal, tried));
  }

  close(): void {
    this.#isClosed = true;
    this.#watchFile(undefined);
    this.#wish?.withdrawn.abort();
    void this.#replace(undefined);
  }

  #watchFile(path: string | undefined): void {
    if (path === this.#file?.path) return;
    this.#file?.watching.abort();
    this.#file = path ? { path, watching: new AbortController() } : undefined;
    const { onFileChange, log } = this.#fleet;
    if (this.#file) watchPath(this.#file.path, onFileChange, { signal: this.#file.watching.signal, log });
  }

  /** A member that stops by itself, as when it loses its Lease, is followed by another. */
  async #keep(config: ClusterConfig, signal: AbortSignal, tried: () => void): Promise<void> {
    for (let attempts = 0; !signal.aborted; attempts++) {
      const member = await this.#join(config, signal).catch((error: unknown) => {
        if (signal.aborted) return;
        this.#report(config, error);
        void this.#replace(undefined);
      });
      tried();
      const joinedAt = performance.now();
      if (member) await delay(realClock, Infinity, member.signal);
      if (performance.now() - joinedAt > soundLifeMs) attempts = 0;
      await delay(realClock, backOffMs(attempts), signal);
    }
  }

  async #join(config: ClusterConfig, signal: AbortSignal): Promise<Member> {
    const member = await this.#build(config);
    const keep = onAbort(signal, () => void member.stop());
    try {
      await this.#fleet.prepare(member, () => {
        keep();
        if (member.signal.aborted) throw new PinnaceError('it has stopped');
        this.failure = undefined;
        // Work begins once the predecessor's has ended, so that no object is reconciled twice at once.
        this.#replace(member)
          .then(() => (member.signal.aborted ? undefined : member.start()))
          .catch((error: unknown) => this.#report(config, error));
      });
      return member;
    } catch (error) {
      keep();
      void member.stop();
      throw error;
    }
  }

  async #build(config: ClusterConfig): Promise<Member> {
    const { settings, lives } = this.#fleet;
    const { timeoutMs, qps, burst, userAgent, connect: open = connect } = settings;
    const options = { timeoutMs, qps, burst, userAgent, ...config };
    const client = config.client?.with(options) ?? (await open(options));
    const member = new Member(client, config, this.#fleet);
    const live = async (): Promise<void> => {
      await delay(realClock, Infinity, member.signal);
      if (this.member === member) void this.#replace(undefined);
      await member.stop();
      if (!config.client) client.close();
    };
    void lives.track(config.name, live());
    return member;
  }

  /** Resolves when the member before has stopped. Handlers and lookups find the next one in its place already. */
  #replace(next: Member | undefined): Promise<void> {
    const { member: before } = this;
    this.member = next;
    if (next) this.#fleet.onAdd(next);
    if (before) this.#fleet.onDelete(before);
    return before?.stop() ?? Promise.resolve();
  }

  /** Once for each cause, however often it is tried. */
  #report({ name, origin }: ClusterConfig, cause: unknown): void {
    const message = `cannot add the cluster "${name}"${origin ? ` from ${origin}` : ''}: ${messageOf(cause)}`;
    if (message === this.failure?.message) return;
    this.failure = new PinnaceError(message, { cause });
    this.#fleet.log.error('a cluster is skipped, and will be tried again', { cluster: name, error: this.failure });
  }
}
