import { serviceCidr } from '../../../api/cluster-facts.ts';
import { parseCidr } from '../../../base/ip.ts';
import { address, anyOf, nameFor, nft, type Nft, portIs, protocolIs, range, toItself } from './nft.ts';
import { chain, type TablePart } from './table.ts';
import type { NodeFacts, Target, Translation } from './translations.ts';

const masqueradeMark = 0x4000;

export function serviceRules(translations: readonly Translation[], node: NodeFacts): TablePart[] {
  const served = translations.filter(({ targets }) => targets.length > 0);
  const balancers = new Map(served.flatMap(balancerOf).map((part) => [part.name.nft, part]));
  const dispatch = served.map((translation) => {
    const mark = translation.masquerade ? nft`meta mark set meta mark | ${masqueradeMark} ` : nft``;
    return nft`${matchOf(translation, node)} ${mark}goto ${balancerName(translation)}`;
  });
  const targetIps = served.flatMap(({ targets }) => targets.map(({ ip }) => ip));
  const masquerading = [
    nft`ip saddr ${anyOf(node.ips.map(address))} return`,
    nft`meta mark & ${masqueradeMark} != 0 masquerade`,
    // A pod would not take a packet that comes from its own address.
    ...(targetIps.length > 0 ? [nft`ct status dnat ${toItself(targetIps)} masquerade`] : []),
  ];
  const refuseNew = [nft`ct state new ct status & dnat == 0 jump untranslated`];
  return [
    ...balancers.values(),
    chain(nft`services`, dispatch),
    chain(nft`untranslated`, refusals(translations, node)),
    chain(nft`translate_arriving`, [nft`jump services`], nft`nat hook prerouting priority -100`),
    chain(nft`translate_own`, [nft`jump services`], nft`nat hook output priority -100`),
    chain(nft`hide_source`, masquerading, nft`nat hook postrouting priority 100`),
    chain(nft`refuse_forwarded`, refuseNew, nft`filter hook forward priority -10`),
    chain(nft`refuse_arriving`, refuseNew, nft`filter hook input priority -10`),
    chain(nft`refuse_own`, refuseNew, nft`filter hook output priority -10`),
  ];
}

function matchOf({ ips, protocol, port, clients }: Translation, node: NodeFacts): Nft {
  const match = nft`ip daddr ${anyOf(ips.map(address))} ${portIs(protocol, port)}`;
  return clients ? nft`ip saddr ${rangeOf(node.podCidr)} ${match}` : match;
}

function rangeOf(cidr: string): Nft {
  return range(parseCidr(cidr) ?? { ip: cidr, prefix: 32 });
}

/** It follows from what the chain holds, so translations that balance alike share one. */
function balancerName({ owner, targets, affinitySeconds = 0 }: Translation): Nft {
  return nameFor(nft`balance`, owner, affinitySeconds, ...targets.flatMap(({ ip, port }) => [ip, port]));
}

/** Picks a target at random. With affinity, each target has a set of the clients that keep to it. */
function balancerOf(translation: Translation): TablePart[] {
  const { owner, protocol, targets, affinitySeconds } = translation;
  const translate = ({ ip, port }: Target): Nft => nft`${protocolIs(protocol)} dnat to ${address(ip)}:${port}`;
  const atRandom = (action: (target: Target) => Nft): Nft[] =>
    targets.map((target, index) => nft`numgen random mod ${targets.length - index} == 0 ${action(target)}`);
  if (!affinitySeconds) return [chain(balancerName(translation), atRandom(translate))];

  const clientsOf = ({ ip, port }: Target): Nft => nameFor(nft`clients`, owner, affinitySeconds, ip, port);
  const keep = (target: Target): Nft => nft`update @${clientsOf(target)} { ip saddr } ${translate(target)}`;
  const declaration = nft`type ipv4_addr; flags dynamic, timeout; timeout ${affinitySeconds}s;`;
  const returning = targets.map((target) => nft`ip saddr @${clientsOf(target)} ${keep(target)}`);
  return [
    ...targets.map((target): TablePart => ({ kind: 'set', name: clientsOf(target), declaration, rules: [] })),
    chain(balancerName(translation), [...returning, ...atRandom(keep)]),
  ];
}

function refusals(translations: readonly Translation[], node: NodeFacts): Nft[] {
  const unserved = translations.filter(({ targets }) => targets.length === 0);
  return [
    ...unserved.map((translation) => {
      // A reset, because the kernel limits the rate of ICMP errors.
      const refuse = translation.protocol === 'TCP' ? nft`reject with tcp reset` : nft`reject`;
      return nft`${matchOf(translation, node)} ${translation.withoutTargets === 'drop' ? nft`drop` : refuse}`;
    }),
    // The Service may be so new that it has no rule yet, and then the client's next try gets through.
    nft`ip daddr ${rangeOf(serviceCidr)} drop`,
  ];
}
