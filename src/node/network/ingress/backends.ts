import { lookup } from 'node:dns/promises';
import type { Duplex } from 'node:stream';
import { clusterDomain } from '../../../api/cluster-facts.ts';
import { Service } from '../../../api/generated/core-v1.ts';
import type { ServiceBackendPort } from '../../../api/generated/networking-v1.ts';
import { keyOf, type ObjectName } from '../../../api/kind.ts';
import { PinnaceError } from '../../../base/errors.ts';
import type { Informers } from '../../../reconcile/informers.ts';
import { backendsFor, pick } from '../balancing.ts';
import type { NodeFinder } from '../network-node.ts';
import type { Destination } from './routes.ts';

/** There is nobody to ask, as opposed to a backend that does not answer. */
export class NoBackendError extends PinnaceError {}

export async function connectTo(
  { namespace, backend }: Destination,
  informers: Informers,
  nodeFor: NodeFinder,
): Promise<Duplex> {
  async function connect(name: ObjectName, wanted: ServiceBackendPort, isAlias = false): Promise<Duplex> {
    const service = informers.of(Service).get(name);
    if (!service) throw new NoBackendError(`there is no Service ${keyOf(name)}`);
    const { type, ports, externalName = '' } = service.spec;
    const port = ports?.find(
      (each) => each.protocol === 'TCP' && (wanted.name ? each.name === wanted.name : each.port === wanted.number),
    );
    const number = port?.port ?? wanted.number;
    if (type === 'ExternalName' && number && !isAlias) {
      const [alias = '', namespace, ...domain] = externalName.replace(/\.$/, '').split('.');
      if (domain.join('.') === `svc.${clusterDomain}`) return connect({ namespace, name: alias }, { number }, true);
      return nodeFor().dial((await lookup(externalName, 4)).address, number);
    }
    if (!port) throw new NoBackendError(`the Service ${keyOf(name)} has no TCP port ${wanted.name ?? wanted.number}`);
    const chosen = pick(backendsFor(informers, service, port));
    if (!chosen) throw new NoBackendError(`the Service ${keyOf(name)} has no ready endpoint`);
    return nodeFor(chosen.nodeName).dial(chosen.ip, chosen.port);
  }

  if (!backend?.service) throw new NoBackendError('only a Service can be a backend');
  return connect({ namespace, name: backend.service.name }, backend.service.port ?? {});
}
