import { isIP, isIPv4 } from 'node:net';

/** Four or sixteen bytes, for an address that `isIP` accepts. */
export function ipToBytes(ip: string): Buffer {
  if (isIPv4(ip)) return Buffer.from(ip.split('.').map(Number));
  const hex = (groups: string): string =>
    groups
      .split(':')
      .filter(Boolean)
      .map((group) => (isIPv4(group) ? ipToBytes(group).toString('hex') : group.padStart(4, '0')))
      .join('');
  const [head = '', tail = ''] = ip.split('::').map(hex);
  return Buffer.from(head + tail.padStart(32 - head.length, '0'), 'hex');
}

export function ipv4ToNumber(ip: string): number {
  return ipToBytes(ip).readUInt32BE();
}

export function numberToIpv4(value: number): string {
  return [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join('.');
}

export interface Cidr {
  readonly ip: string;
  readonly prefix: number;
}

export function parseCidr(text: string): Cidr | undefined {
  const [, ip = '', prefix] = /^([^/%]+)\/(\d{1,3})$/.exec(text) ?? [];
  return isIP(ip) && Number(prefix) <= (isIPv4(ip) ? 32 : 128) ? { ip, prefix: Number(prefix) } : undefined;
}

export function cidrContains({ ip: network, prefix }: Cidr, ip: string): boolean {
  if (isIP(ip) !== isIP(network)) return false;
  const leadingBits = (bytes: Buffer): bigint =>
    BigInt(`0x${bytes.toString('hex')}`) >> BigInt(bytes.length * 8 - prefix);
  return leadingBits(ipToBytes(ip)) === leadingBits(ipToBytes(network));
}
