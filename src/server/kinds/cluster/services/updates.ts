// An update that says nothing of what the server chose keeps it, unless the new type has no use for it.
import type { ServiceSpec } from '../../../../api/generated/core-v1.ts';
import { clone, equal } from '../../../../base/json.ts';
import {
  getsNodePorts,
  hasClusterIp,
  hasHealthCheck,
  isExposed,
  isLoadBalancer,
  mayHaveNodePorts,
  nodePortsOf,
  type Spec,
} from './traits.ts';

export function keepAllocations(spec: ServiceSpec, old: Spec): void {
  const bothHave = (trait: (spec: Spec) => boolean): boolean => trait(old) && trait(spec);
  if (bothHave(hasClusterIp)) {
    spec.clusterIP ??= old.clusterIP;
    spec.clusterIPs ??= clone(old.clusterIPs);
  }
  if (bothHave(getsNodePorts)) {
    const named = nodePortsOf(spec);
    for (const port of spec.ports ?? []) {
      const former = old.ports?.find(({ name }) => name === port.name)?.nodePort;
      if (former && !named.includes(former)) port.nodePort ??= former;
    }
  }
  if (bothHave(hasHealthCheck)) spec.healthCheckNodePort ??= old.healthCheckNodePort;
}

/** Older clients know only `clusterIP`, so the list follows it unless the list was changed too. */
export function followClusterIp(spec: ServiceSpec, old: Spec = {}): void {
  if (spec.clusterIP === old.clusterIP) spec.clusterIPs ??= clone(old.clusterIPs);
  else if (equal(spec.clusterIPs, old.clusterIPs)) spec.clusterIPs = spec.clusterIP ? [spec.clusterIP] : undefined;
}

const fieldsOfTraits = [
  [hasClusterIp, ['ipFamilies', 'ipFamilyPolicy']],
  [hasHealthCheck, ['healthCheckNodePort']],
  [isLoadBalancer, ['allocateLoadBalancerNodePorts', 'loadBalancerClass']],
  [isExposed, ['externalTrafficPolicy']],
] as const;

/** A value that the update changed stays, for validation to refuse. */
export function dropLeftovers(spec: ServiceSpec, old: Spec): void {
  const lost = (trait: (spec: Spec) => boolean): boolean => trait(old) && !trait(spec);
  for (const [trait, fields] of fieldsOfTraits) {
    for (const field of fields) if (lost(trait) && equal(spec[field], old[field])) delete spec[field];
  }
  if (lost(hasClusterIp) && spec.clusterIP === old.clusterIP && equal(spec.clusterIPs, old.clusterIPs)) {
    delete spec.clusterIP;
    delete spec.clusterIPs;
  }
  if (lost(mayHaveNodePorts) && nodePortsOf(spec).every((port) => nodePortsOf(old).includes(port))) {
    for (const port of spec.ports ?? []) delete port.nodePort;
  }
}
