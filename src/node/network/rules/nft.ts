// The only ways to make nftables text. They take numbers and checked addresses, so no user's text becomes syntax.
import { createHash } from 'node:crypto';
import { isIPv4 } from 'node:net';
import { PinnaceError } from '../../../base/errors.ts';
import { type Cidr, ipv4ToNumber, numberToIpv4 } from '../../../base/ip.ts';
import type { Protocol } from '../service-ports.ts';

export interface Nft {
  readonly nft: string;
}

/** Numbers, because nft looks names up in /etc/protocols. */
const protocolNumbers = { TCP: 6, UDP: 17, SCTP: 132 };

export function nft(parts: TemplateStringsArray, ...values: (Nft | number)[]): Nft {
  return { nft: String.raw(parts, ...values.map((value) => (typeof value === 'number' ? value : value.nft))) };
}

export function address(ip: string): Nft {
  if (!isIPv4(ip)) throw new PinnaceError(`cannot write a rule for ${JSON.stringify(ip)}: it is no IPv4 address`);
  return { nft: ip };
}

export function range({ ip, prefix }: Cidr): Nft {
  const number = ipv4ToNumber(address(ip).nft);
  return nft`${address(numberToIpv4(number - (number % 2 ** (32 - prefix))))}/${prefix}`;
}

export function protocolIs(protocol: Protocol): Nft {
  return nft`meta l4proto ${protocolNumbers[protocol]}`;
}

export function portIs(protocol: Protocol, port: number): Nft {
  return nft`${protocolIs(protocol)} th dport ${port}`;
}

/** nft has no empty set, so there must be an element. */
export function anyOf(elements: readonly Nft[]): Nft {
  return { nft: `{ ${[...new Set(elements.map((element) => element.nft))].sort().join(', ')} }` };
}

export function allOf(matches: readonly Nft[]): Nft {
  return { nft: matches.map((match) => match.nft).join(' ') };
}

/** A name for a chain or a set that is the same whenever `identity` is. */
export function nameFor(prefix: Nft, ...identity: (string | number)[]): Nft {
  return { nft: `${prefix.nft}_${createHash('sha256').update(identity.join('\n')).digest('hex').slice(0, 16)}` };
}

/** Matches a packet that one of these addresses sends to itself. */
export function toItself(ips: readonly string[]): Nft {
  return nft`ip saddr . ip daddr ${anyOf(ips.map((ip) => nft`${address(ip)} . ${address(ip)}`))}`;
}
