// Picks a backend for what comes from the host, which has no route to a Service's address.
import { randomInt } from 'node:crypto';
import type { Service, ServicePort } from '../../api/generated/core-v1.ts';
import type { Shared } from '../../api/kind.ts';
import type { Frozen } from '../../base/json.ts';
import type { Informers } from '../../reconcile/informers.ts';
import { type Backend, backendsOf, slicesByService, usable } from './service-ports.ts';

export interface Backends {
  readonly usable: readonly Backend[];
  readonly hasAffinity?: boolean;
}

export function backendsFor(informers: Informers, service: Shared<Service>, port: Frozen<ServicePort>): Backends {
  return {
    usable: usable(backendsOf(port, slicesByService(informers)(service.metadata))),
    hasAffinity: service.spec.sessionAffinity === 'ClientIP',
  };
}

/** All clients on the loopback have one address, so with affinity they all keep to the backend that was picked last. */
export function pick({ usable, hasAffinity }: Backends, last?: Backend): Backend | undefined {
  const kept = hasAffinity && last ? usable.find((each) => isSame(each, last)) : undefined;
  return kept ?? usable[randomInt(usable.length || 1)];
}

export function isSame(a: Backend, b: Backend): boolean {
  return a.ip === b.ip && a.port === b.port;
}
