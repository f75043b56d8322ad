// HTTPS servers on loopback that play users' webhooks and aggregated API servers.
import { once } from 'node:events';
import type { RequestListener } from 'node:http';
import { createServer, type ServerOptions } from 'node:https';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';
import { Service } from '../../src/api/generated/core-v1.ts';
import { issueKeyPair, yearMs } from '../../src/base/certificates.ts';
import type { Client } from '../../src/client/client.ts';

/** It has the names 127.0.0.1 and backend.default.svc, and stops with the test. */
export async function startBackend(listener: RequestListener, options: ServerOptions = {}) {
  const authority = issueKeyPair({ subject: { commonName: 'test-ca' }, usages: ['authority'], lifetimeMs: yearMs });
  const hosts = ['127.0.0.1', 'backend.default.svc'];
  const { certificate, key } = issueKeyPair(
    { subject: { commonName: 'backend' }, usages: ['server'], hosts, lifetimeMs: yearMs },
    authority,
  );
  const server = createServer({ cert: certificate, key, ...options }, listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return { server, port, url: `https://127.0.0.1:${port}`, caBundle: btoa(authority.certificate) };
}

/** Makes the Service `default/backend` lead to loopback, which no endpoint may name. Gives the reference to it. */
export async function exposeBackend(client: Client, port: number) {
  await client.create(
    Service.of({ metadata: { name: 'backend' }, spec: { type: 'ExternalName', externalName: 'localhost' } }),
  );
  return { namespace: 'default', name: 'backend', port };
}
