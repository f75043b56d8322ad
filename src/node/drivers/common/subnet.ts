import { PinnaceError } from '../../../base/errors.ts';
import { ipToBytes, ipv4ToNumber, numberToIpv4, parseCidr } from '../../../base/ip.ts';

export const bridge = 'pods';

/** A node's share of the pod addresses. */
export class Subnet {
  readonly cidr: string;
  readonly prefix: number;
  readonly gateway: string;
  readonly #start: number;
  #last = 1;

  constructor(cidr: string) {
    const parsed = parseCidr(cidr);
    if (!parsed) throw new PinnaceError(`the node's pod range "${cidr}" is not a CIDR`);
    this.cidr = cidr;
    this.prefix = parsed.prefix;
    this.#start = ipv4ToNumber(parsed.ip);
    this.gateway = numberToIpv4(this.#start + 1);
  }

  /** Goes round, so that an address rests for as long as possible before another pod has it. */
  nextFree(taken: ReadonlySet<string>): string {
    const broadcast = 2 ** (32 - this.prefix) - 1;
    for (let tried = 2; tried < broadcast; tried++) {
      this.#last = this.#last + 1 < broadcast ? this.#last + 1 : 2;
      const ip = numberToIpv4(this.#start + this.#last);
      if (!taken.has(ip)) return ip;
    }
    throw new PinnaceError(`no IP addresses available in range set: ${this.cidr}`);
  }
}

/** The name of the node's link towards a pod or another node. */
export function linkTo(ip: string): string {
  return `veth${ipToBytes(ip).toString('hex')}`;
}

/** It follows from the address, so that no neighbour's cache is stale when an address is reused. */
export function macOf(ip: string): string {
  return `0a:58:${[...ipToBytes(ip)].map((byte) => byte.toString(16).padStart(2, '0')).join(':')}`;
}
