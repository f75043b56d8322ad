import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { Secret } from '../../src/api/generated/core-v1.ts';
import { issueKeyPair } from '../../src/base/certificates.ts';
import { patiently } from '../drivers/test-node.ts';
import { missing, run } from '../support/programs.ts';
import { cannotRun, runcTest as test } from './cluster.ts';

describe.skipIf(cannotRun ?? missing('curl'))(`the Ingress controller on runc (${cannotRun ?? 'runs'})`, () => {
  test('serves hosts and paths, and takes up a certificate that comes later', async ({ cluster, place }) => {
    const { client, kubectl, namespace } = place;
    await Promise.all([place.service('shop'), place.service('idle'), place.pod('shop', { nodeName: 'node-2' })]);
    await place.service('alias', {
      type: 'ExternalName',
      externalName: `shop.${namespace}.svc.cluster.local`,
      selector: undefined,
    });
    const rules = ['shop.test/*=shop:http,tls=shop', 'shop.test/idle*=idle:80', '*.shop.test/=alias:80'];
    await kubectl('create', 'ingress', 'shop', ...rules.map((rule) => `--rule=${rule}`));
    const curl = (url: string, ...flags: string[]) => {
      const port = cluster.ports().find(({ name }) => url.startsWith(`${name}:`))?.localPort;
      return run('curl', ['-sS', '--connect-to', `::127.0.0.1:${port}`, ...flags, url]);
    };
    await expect.poll(() => curl('http://shop.test/'), patiently).toBe('shop\n');
    expect(await curl('http://www.shop.test/')).toBe('shop\n');
    expect(await curl('http://other.test/')).toMatch(/^404/);
    expect(await curl('http://shop.test/idle')).toMatch(/^503 .*idle has no ready endpoint/);
    expect(await curl('https://shop.test/', '--insecure')).toBe('shop\n');
    await expect
      .poll(() => kubectl('events', '--for=ingress/shop'), patiently)
      .toContain('Secret "shop": it does not exist');

    const { certificate, key } = issueKeyPair({
      subject: { commonName: 'shop' },
      usages: ['server'],
      hosts: ['shop.test'],
      lifetimeMs: 3_600_000,
    });
    const trusted = join(cluster.dataDir, 'shop.crt');
    await writeFile(trusted, certificate);
    await client.create(
      Secret.of({ metadata: { name: 'shop' }, stringData: { 'tls.crt': certificate, 'tls.key': key } }),
    );
    await expect.poll(() => curl('https://shop.test/', '--cacert', trusted), patiently).toBe('shop\n');

    await kubectl('delete', 'ingress/shop');
    await expect.poll(() => cluster.ports(), patiently).toEqual([]);
  });
});
