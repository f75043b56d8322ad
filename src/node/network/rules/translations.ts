// Which addresses and ports a node translates, and to what.
import { keyOf } from '../../../api/kind.ts';
import type { HostPort } from '../pod-addresses.ts';
import { isLoopback, nearest, type Protocol, type ProxiedPort, usable } from '../service-ports.ts';

export interface NodeFacts {
  readonly name: string;
  readonly podCidr: string;
  readonly ips: readonly string[];
}

export interface Target {
  readonly ip: string;
  readonly port: number;
}

export interface Translation {
  /** The translations of one Service port have the same, and so share their clients' affinity. */
  readonly owner: string;
  readonly ips: readonly string[];
  readonly protocol: Protocol;
  readonly port: number;
  readonly targets: readonly Target[];
  /** Absent for any client. */
  readonly clients?: 'of this node';
  /** A connection is refused while the Service has no endpoint at all, and gets no answer if they are all elsewhere. */
  readonly withoutTargets: 'refuse' | 'drop';
  readonly masquerade?: boolean;
  readonly affinitySeconds?: number | undefined;
}

/** The first that fits a packet counts. */
export function serviceTranslations(proxied: ProxiedPort, node: NodeFacts, zone: string | undefined): Translation[] {
  const { service, clusterIp, externalIps, protocol, port, nodePort, backends } = proxied;
  const { internalTrafficPolicy, externalTrafficPolicy, sessionAffinity, sessionAffinityConfig } = service.spec;
  const anywhere = nearest(usable(backends), node.name, zone);
  const here = usable(backends.filter(({ nodeName }) => nodeName === node.name));
  const common = {
    owner: `${keyOf(service.metadata)} ${protocol} ${port}`,
    protocol,
    withoutTargets: anywhere.length > 0 ? 'drop' : 'refuse',
    affinitySeconds: sessionAffinity === 'ClientIP' ? sessionAffinityConfig?.clientIP?.timeoutSeconds : undefined,
  } as const;
  const external = (ips: readonly string[], port: number): Translation[] =>
    externalTrafficPolicy === 'Local'
      ? [
          { ...common, ips, port, targets: anywhere, clients: 'of this node' },
          { ...common, ips, port, targets: here },
        ]
      : [{ ...common, ips, port, targets: anywhere, masquerade: true }];
  return [
    { ...common, ips: [clusterIp], port, targets: internalTrafficPolicy === 'Local' ? here : anywhere },
    ...(externalIps.length > 0 ? external(externalIps, port) : []),
    ...(nodePort ? external(node.ips, nodePort) : []),
  ];
}

export function hostPortTranslations(published: HostPort, node: NodeFacts): Translation[] {
  const { pod, ip, protocol, hostIp, hostPort, containerPort } = published;
  if (pod.spec.nodeName !== node.name || pod.spec.hostNetwork || (hostIp && isLoopback(hostIp))) return [];
  const [ips, targets] = [hostIp ? [hostIp] : node.ips, [{ ip, port: containerPort }]];
  return [{ owner: pod.metadata.uid, ips, protocol, port: hostPort, targets, withoutTargets: 'refuse' }];
}

/**
 * The addresses whose UDP flows are stale. The kernel keeps a flow's first translation, or its lack of one, for as
 * long as datagrams come.
 */
export function staleUdpAddresses(before: readonly Translation[], after: readonly Translation[]): string[] {
  const routesOf = (translations: readonly Translation[]): { ip: string; front: string; route: string }[] =>
    translations
      .filter(({ protocol }) => protocol === 'UDP')
      .flatMap(({ ips, port, targets }) =>
        ips.flatMap((ip) =>
          targets.map((to) => ({ ip, front: `${ip}:${port}`, route: `${ip}:${port} ${to.ip}:${to.port}` })),
        ),
      );
  const [old, now] = [routesOf(before), routesOf(after)];
  const [oldFronts, routes] = [new Set(old.map(({ front }) => front)), new Set(now.map(({ route }) => route))];
  const stale = [...old.filter(({ route }) => !routes.has(route)), ...now.filter(({ front }) => !oldFronts.has(front))];
  return [...new Set(stale.map(({ ip }) => ip))];
}
