// Whether a pod fits a node's resources and host ports. The scheduler asks before it binds, and the node again.
import type { Frozen } from '../base/json.ts';
import type { PodSpec } from './generated/core-v1.ts';
import { isSidecar, podResources, type ResourceList } from './pods.ts';
import { millisOf, unitsOf } from './quantity.ts';

/** By resource name: cpu in millicores, and all others in whole units. */
export type Amounts = ReadonlyMap<string, number>;

export interface HostPort {
  readonly ip: string;
  readonly protocol: string;
  readonly port: number;
}

/** What a pod takes from its node. */
export interface Footprint {
  /** Nothing in it is zero. The pod itself is one of the resource `pods`. */
  readonly requests: Amounts;
  readonly hostPorts: readonly HostPort[];
}

export interface Shortage {
  readonly resource: string;
  readonly requested: number;
  readonly used: number;
  readonly capacity: number;
}

const anyAddress = '0.0.0.0';

export function amountsOf(list: Frozen<ResourceList> = {}): Amounts {
  return new Map(Object.entries(list).map(([name, text]) => [name, name === 'cpu' ? millisOf(text) : unitsOf(text)]));
}

export function footprintOf(spec: Frozen<PodSpec>): Footprint {
  const requested = [...amountsOf(podResources(spec, 'requests'))].filter(([, amount]) => amount > 0);
  const hostPorts = [...spec.containers, ...(spec.initContainers?.filter(isSidecar) ?? [])]
    .flatMap(({ ports = [] }) => ports)
    .flatMap(({ hostIP, protocol = 'TCP', hostPort }) =>
      hostPort ? [{ ip: hostIP || anyAddress, protocol, port: hostPort }] : [],
    );
  return { requests: new Map([['pods', 1], ...requested]), hostPorts };
}

/** The sum of the footprints on one node. */
export class NodeUsage {
  readonly #requested = new Map<string, number>();
  readonly #hostPorts = new Set<readonly HostPort[]>();

  requested(resource: string): number {
    return this.#requested.get(resource) ?? 0;
  }

  add({ requests, hostPorts }: Footprint): void {
    for (const [name, amount] of requests) this.#requested.set(name, this.requested(name) + amount);
    if (hostPorts.length > 0) this.#hostPorts.add(hostPorts);
  }

  /** Takes the very footprint that was added. */
  remove({ requests, hostPorts }: Footprint): void {
    for (const [name, amount] of requests) this.#requested.set(name, this.requested(name) - amount);
    this.#hostPorts.delete(hostPorts);
  }

  /** Empty if the pod fits. A lack of `pods` comes first. */
  shortages({ requests }: Footprint, allocatable: Amounts): Shortage[] {
    const shortages: Shortage[] = [];
    for (const [resource, requested] of requests) {
      const used = this.requested(resource);
      const capacity = allocatable.get(resource) ?? 0;
      if (used + requested > capacity) shortages.push({ resource, requested, used, capacity });
    }
    return shortages;
  }

  hasPortConflict({ hostPorts }: Footprint): boolean {
    return hostPorts.some((wanted) => [...this.#hostPorts].flat().some((taken) => overlap(wanted, taken)));
  }
}

function overlap(a: HostPort, b: HostPort): boolean {
  const shareAddress = a.ip === b.ip || a.ip === anyAddress || b.ip === anyAddress;
  return a.port === b.port && a.protocol === b.protocol && shareAddress;
}
