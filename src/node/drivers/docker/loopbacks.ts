import type { Duplex } from 'node:stream';
import { getOrCreate } from '../../../base/collections.ts';
import type { Engine } from './engine/client.ts';
import { Relay } from './relay/client.ts';
import type { Address } from './relay/protocol.ts';

const lingerMs = 15_000;

interface Loopback {
  readonly relay: Promise<Relay>;
  connections: number;
  idle?: NodeJS.Timeout;
}

/** Connects from inside a sandbox, through a relay that runs there only while it is needed. */
export class Loopbacks {
  readonly #engine: Engine;
  readonly #bySandbox = new Map<string, Loopback>();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  async connect(sandboxId: string, to: Address): Promise<Duplex> {
    const loopback = getOrCreate(this.#bySandbox, sandboxId, () => this.#start(sandboxId));
    const release = (): void => {
      if (--loopback.connections === 0 && this.#bySandbox.get(sandboxId) === loopback)
        loopback.idle = setTimeout(() => this.#close(sandboxId, loopback), lingerMs);
    };
    clearTimeout(loopback.idle);
    loopback.connections++;
    try {
      return (await (await loopback.relay).open('connect', to)).once('close', release);
    } catch (error) {
      release();
      throw error;
    }
  }

  closeAll(): void {
    for (const [sandboxId, loopback] of this.#bySandbox) this.#close(sandboxId, loopback);
  }

  #start(sandboxId: string): Loopback {
    const loopback: Loopback = { relay: Relay.start(this.#engine, sandboxId), connections: 0 };
    const forget = (): void => this.#close(sandboxId, loopback);
    loopback.relay.then(({ closed }) => closed).then(forget, forget);
    return loopback;
  }

  #close(sandboxId: string, loopback: Loopback): void {
    if (this.#bySandbox.get(sandboxId) === loopback) this.#bySandbox.delete(sandboxId);
    clearTimeout(loopback.idle);
    loopback.relay.then((relay) => relay.close()).catch(() => {});
  }
}
