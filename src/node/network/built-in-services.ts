// The Services that this process serves itself: the API and cluster DNS.
import { clusterDnsIp } from '../../api/cluster-facts.ts';
import { Endpoints, Service } from '../../api/generated/core-v1.ts';
import { EndpointSlice } from '../../api/generated/discovery-v1.ts';
import { keyOf, type ObjectName, type Shared } from '../../api/kind.ts';
import { equal } from '../../base/json.ts';
import type { ControllerContext } from '../../reconcile/context.ts';
import { Controller } from '../../reconcile/controller.ts';
import { type Protocol, type ProxiedPort, serviceNameLabel } from './service-ports.ts';

interface OwnService {
  readonly name: ObjectName;
  /** Absent in a process that has no node. */
  readonly ip: string | undefined;
  readonly ports: readonly { readonly name: string; readonly port: number; readonly protocol: Protocol }[];
  /** Absent if another makes the Service. */
  readonly service?: Service;
}

export const dnsPort = 53;
export const dnsIdentity = { namespace: 'kube-system', labels: { 'k8s-app': 'kube-dns' } };
export const dnsPorts = [
  { name: 'dns', port: dnsPort, protocol: 'UDP' },
  { name: 'dns-tcp', port: dnsPort, protocol: 'TCP' },
] as const;

export function keepApiEndpoints(context: ControllerContext, ip: string, port: number): Promise<void> {
  const name = { namespace: 'default', name: 'kubernetes' };
  return keep(context, { name, ip, ports: [{ name: 'https', port, protocol: 'TCP' }] });
}

export function keepDnsService(context: ControllerContext, ip: string | undefined): Promise<void> {
  const name = { namespace: dnsIdentity.namespace, name: 'kube-dns' };
  const service = Service.of({
    metadata: { ...name, labels: { ...dnsIdentity.labels, 'kubernetes.io/cluster-service': 'true' } },
    spec: { clusterIP: clusterDnsIp, ports: [...dnsPorts] },
  });
  return keep(context, { name, ip, ports: dnsPorts, service });
}

/** The endpoints in the API are one process's. Each serves its own pods, so that they do not depend on another host. */
export function servedHere(proxied: ProxiedPort, ip: string): ProxiedPort {
  const { metadata, spec } = proxied.service;
  const isBuiltIn = ['default/kubernetes', `${dnsIdentity.namespace}/kube-dns`].includes(keyOf(metadata));
  const port = spec.ports?.find((each) => each.port === proxied.port)?.targetPort;
  if (!isBuiltIn || spec.selector || typeof port !== 'number') return proxied;
  return { ...proxied, backends: [{ ip, port, nodeName: undefined, state: 'ready' }] };
}

/** Resolves once the objects are there. They come back when they are changed or deleted. */
async function keep(context: ControllerContext, own: OwnService): Promise<void> {
  const { informers } = context;
  for (const kind of [Service, Endpoints, EndpointSlice]) informers.of<Service | Endpoints | EndpointSlice>(kind);
  await informers.synced();
  // The controller tries again, and says why. A user's webhook must not keep the cluster from starting.
  await restore(context, own).catch(() => {});
  const isOurs = ({ object }: { object: Pick<Shared, 'metadata'> }): boolean =>
    keyOf(object.metadata) === keyOf(own.name);
  new Controller(context, { name: `${own.name.name} service`, reconcile: () => restore(context, own) })
    .for(Service, isOurs)
    .for(Endpoints, isOurs)
    .for(EndpointSlice, isOurs)
    .queue.add(own.name);
}

async function restore(
  { client, informers }: ControllerContext,
  { name, ip, ports, service }: OwnService,
): Promise<void> {
  const present = informers.of(Service).get(name) ?? (service && (await client.create(service)));
  const [endpoints, slice] = [informers.of(Endpoints).get(name), informers.of(EndpointSlice).get(name)];
  // A user who gives the Service a selector has brought pods for it.
  if (present?.spec.selector) return slice && client.delete(slice);
  if (!ip) return;

  const subsets = [{ addresses: [{ ip }], ports }];
  const wantedEndpoints = {
    ...Endpoints.of({ metadata: { ...name, labels: { 'endpointslice.kubernetes.io/skip-mirror': 'true' } } }),
    subsets,
  };
  const wantedSlice = EndpointSlice.of({
    metadata: { ...name, labels: { [serviceNameLabel]: name.name } },
    addressType: 'IPv4',
    endpoints: [{ addresses: [ip], conditions: { ready: true } }],
    ports: [...ports],
  });
  const sliceIsRight = equal(slice?.endpoints, wantedSlice.endpoints) && equal(slice?.ports, ports);
  await Promise.all([
    equal(endpoints?.subsets, subsets) || client[endpoints ? 'update' : 'create'](wantedEndpoints),
    sliceIsRight || client[slice ? 'update' : 'create'](wantedSlice),
  ]);
}
