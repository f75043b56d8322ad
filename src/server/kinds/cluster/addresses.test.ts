import fc from 'fast-check';
import { expect, test } from 'vitest';
import { canonicalIp, cidrWarnings, ipWarnings, parseNetwork } from './addresses.ts';

test.each([
  ['10.0.0.1', '10.0.0.1'],
  ['010.000.0.01', '10.0.0.1'],
  ['::ffff:10.0.0.1', '10.0.0.1'],
  ['FD00:0:0::0001', 'fd00::1'],
  ['1:0:0:2:0:0:0:3', '1:0:0:2::3'],
  ['fe80::1%eth0', undefined],
  ['10.0.0.256', undefined],
  ['', undefined],
])('the address %j is written as %j', (text, canonical) => {
  expect(canonicalIp(text)).toBe(canonical);
});

test('the canonical text of any address is its own canonical text', () => {
  const property = fc.property(fc.oneof(fc.ipV4(), fc.ipV6()), (ip) => {
    const canonical = canonicalIp(ip) ?? 'none';
    expect(canonicalIp(canonical)).toBe(canonical);
  });
  fc.assert(property, { seed: 1 });
});

test.each([
  ['10.1.255.3/20', '10.1.240.0'],
  ['10.1.2.3/0', '0.0.0.0'],
  ['::ffff:10.1.2.3/120', '10.1.2.0'],
  ['fd00::ff/121', 'fd00::80'],
  ['10.0.0.0/33', undefined],
  ['10.0.0.0', undefined],
])('the network %s begins at %s', (text, base) => {
  expect(parseNetwork(text)?.base).toBe(base);
});

test('unusual spellings get a warning, and usual ones none', () => {
  expect(ipWarnings('ip', '10.0.0.01')).toEqual([expect.stringContaining('use "10.0.0.1"')]);
  expect(cidrWarnings('cidr', '10.0.0.1/8')).toEqual([expect.stringContaining('"10.0.0.0/8" or "10.0.0.1/32"')]);
  expect([...ipWarnings('ip', 'fd00::1'), ...cidrWarnings('cidr', '10.0.0.0/8')]).toEqual([]);
});
