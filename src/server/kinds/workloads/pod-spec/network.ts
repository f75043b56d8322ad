// A pod's names, resolver and use of the host's network.
import type { PodDNSConfig, PodSpec } from '../../../../api/generated/core-v1.ts';
import { dnsLabel, dnsSubdomain, type NameRule } from '../../../../api/names.ts';
import type { At } from '../../../validation/field-path.ts';
import { validateIp } from '../../cluster/addresses.ts';

/** A search domain may be the root, end in a dot and have underscores, as `_tcp.example.org.` does. */
const searchDomain: NameRule = (text) =>
  text === '.'
    ? []
    : dnsSubdomain(
        text
          .replace(/\.$/, '')
          .replaceAll(/(?<=^|\.)_(?=[a-z0-9])/g, 'a')
          .replaceAll('_', '-'),
      );

function validateResolver({ dnsPolicy, dnsConfig }: PodSpec, at: At<PodDNSConfig>): void {
  if (dnsPolicy === 'None' && at.present(dnsConfig, 'must provide `dnsConfig` when `dnsPolicy` is None')) {
    at.nameservers.present(dnsConfig.nameservers, 'must provide at least one DNS nameserver when `dnsPolicy` is None');
  }
  if (!dnsConfig) return;
  const { nameservers = [], searches = [], options } = dnsConfig;
  if (nameservers.length > 3) at.nameservers.invalid(nameservers, 'must not have more than 3 nameservers');
  at.nameservers.each(nameservers, validateIp);
  if (searches.length > 32) at.searches.invalid(searches, 'must not have more than 32 search paths');
  if (searches.join(' ').length > 2048) {
    at.searches.invalid(searches, 'must not have more than 2048 characters (including spaces) in the search list');
  }
  at.searches.each(searches, (domain, at) => at.follows(domain, searchDomain));
  at.options.each(options, ({ name }, at) => at.present(name, 'must not be empty'));
}

export function validateNetwork(spec: PodSpec, at: At<PodSpec>): void {
  at.dnsPolicy.oneOf(spec.dnsPolicy, ['ClusterFirstWithHostNet', 'ClusterFirst', 'Default', 'None']);
  validateResolver(spec, at.dnsConfig);
  at.hostname.follows(spec.hostname, dnsLabel);
  at.subdomain.follows(spec.subdomain, dnsLabel);
  at.hostAliases.each(spec.hostAliases, ({ ip, hostnames }, at) => {
    validateIp(ip, at.ip);
    at.hostnames.each(hostnames, (name, at) => at.follows(name, dnsSubdomain));
  });
  if (!spec.hostNetwork) return;
  at.containers.each(spec.containers, ({ ports }, at) => {
    at.ports.each(ports, ({ hostPort, containerPort }, at) => {
      if (hostPort && hostPort !== containerPort)
        at.hostPort.invalid(hostPort, 'must match `containerPort` when `hostNetwork` is true');
    });
  });
}
