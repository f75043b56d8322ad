// The ports that a cluster holds on the host's loopback.
import { keyOf, type Shared } from '../../../api/kind.ts';
import { onAbort } from '../../../base/environment.ts';
import { codeOf, messageOf } from '../../../base/errors.ts';
import type { ControllerContext } from '../../../reconcile/context.ts';
import { EventRecorder } from '../../../reconcile/event-recorder.ts';
import type { Protocol } from '../service-ports.ts';

export const loopbackIp = '127.0.0.1';

/** A port on the host's 127.0.0.1 that leads into the cluster. */
export interface PublishedPort {
  readonly type: 'NodePort' | 'LoadBalancer' | 'hostPort' | 'Ingress';
  /** The Service or the Pod, as `namespace/name`. For the Ingress controller it is `http` or `https`. */
  readonly name: string;
  readonly protocol: Protocol;
  /** What was asked for. */
  readonly port: number;
  /** What is served, which is another if `port` could not be had. */
  readonly localPort: number;
}

export interface Bound {
  readonly port: number;
  /** Frees the port at once, and ends its connections. */
  close(): void;
}

/** Port 0 takes a free one. */
export type Bind = (port: number, ip: string) => Promise<Bound>;

export interface WantedPort extends Omit<PublishedPort, 'localPort'> {
  /** Absent where no packet ever moves. */
  readonly bind: Bind | undefined;
}

interface Held {
  readonly published: PublishedPort;
  readonly bound?: Bound;
  readonly obstacle?: string;
  /** The uids of the objects that have an Event about the obstacle. */
  readonly told: Set<string>;
}

const firstUnprivilegedPort = 1024;
/** 80 becomes 8080, and 443 becomes 8443. */
const unprivilegedShift = 8000;

export class LoopbackPorts {
  readonly #context: ControllerContext;
  readonly #events: EventRecorder;
  readonly #address: string;
  readonly #groups = new Map<string, Map<string, Held>>();
  #changing: Promise<unknown> = Promise.resolve();

  /** Each port is also served on `address`. */
  constructor(context: ControllerContext, address: string = loopbackIp) {
    this.#address = address;
    this.#context = context;
    this.#events = new EventRecorder(context, 'pinnace-network');
    onAbort(context.signal, () => this.#held.forEach(({ bound }) => bound?.close()));
  }

  list(): PublishedPort[] {
    return this.#held.flatMap(({ published, bound }) => (bound ? [published] : []));
  }

  /** Holds just these ports for a group. Its `owners` get an Event for each that is not served as asked. */
  keep(group: string, wanted: readonly WantedPort[], owners: readonly Shared[]): Promise<PublishedPort[]> {
    // In turn, so that a port which one object gives up is free for the next.
    const change = this.#changing.then(() => this.#change(group, wanted, owners));
    this.#changing = change.catch(() => {});
    return change;
  }

  get #held(): Held[] {
    return [...this.#groups.values()].flatMap((group) => [...group.values()]);
  }

  async #change(group: string, wanted: readonly WantedPort[], owners: readonly Shared[]): Promise<PublishedPort[]> {
    const held = this.#groups.get(group) ?? new Map<string, Held>();
    const byKey = new Map(wanted.map((port) => [`${port.type} ${port.protocol} ${port.port}`, port]));
    for (const [key, { bound }] of held) if (!byKey.has(key) && held.delete(key)) bound?.close();
    if (byKey.size > 0) this.#groups.set(group, held);
    else this.#groups.delete(group);
    for (const [key, port] of byKey) {
      const entry = held.get(key) ?? (await open(port, this.#address));
      held.set(key, entry);
      if (this.#context.signal.aborted) entry.bound?.close();
      for (const owner of owners) this.#tell(owner, entry);
    }
    return [...held.values()].map(({ published }) => published);
  }

  #tell(owner: Shared, { published: { type, protocol, port, localPort }, bound, obstacle, told }: Held): void {
    if (!obstacle || told.has(owner.metadata.uid)) return;
    told.add(owner.metadata.uid);
    const instead = bound ? `Use ${loopbackIp}:${localPort} instead.` : 'It is served only inside the cluster.';
    const message = `Cannot serve ${type} ${port}/${protocol} on ${loopbackIp}:${port}: ${obstacle}. ${instead}`;
    this.#events.warning(owner, 'PortUnavailable', message);
    this.#context.log.info(message, { object: keyOf(owner.metadata) });
  }
}

async function bindBoth(bind: Bind, port: number, address: string): Promise<Bound> {
  const first = await bind(port, address);
  if (address === loopbackIp || address === '0.0.0.0') return first;
  const second = await bind(first.port, loopbackIp).catch((error: unknown) => {
    first.close();
    throw error;
  });
  return { port: first.port, close: () => [first, second].forEach((bound) => bound.close()) };
}

async function open({ bind, ...wanted }: WantedPort, address: string): Promise<Held> {
  const { port, protocol } = wanted;
  const unbound = { published: { ...wanted, localPort: port }, told: new Set<string>() };
  if (!bind) return unbound;
  if (protocol === 'SCTP') return { ...unbound, obstacle: 'only TCP and UDP are relayed' };
  let obstacle: string | undefined;
  for (const candidate of [port, ...(port < firstUnprivilegedPort ? [port + unprivilegedShift] : []), 0]) {
    try {
      const bound = await bindBoth(bind, candidate, address);
      return { ...unbound, published: { ...wanted, localPort: bound.port }, bound, obstacle };
    } catch (error) {
      obstacle ??= describe(error);
    }
  }
  return { ...unbound, obstacle };
}

function describe(error: unknown): string {
  if (codeOf(error) === 'EADDRINUSE') return 'the port is taken';
  return codeOf(error) === 'EACCES' ? 'this user may not listen there' : messageOf(error);
}
