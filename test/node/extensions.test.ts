import { describe, expect } from 'vitest';
import { MutatingWebhookConfiguration } from '../../src/api/generated/admissionregistration-v1.ts';
import { APIService } from '../../src/api/generated/apiregistration-v1.ts';
import { ConfigMap } from '../../src/api/generated/core-v1.ts';
import { issueKeyPair } from '../../src/base/certificates.ts';
import { patiently } from '../drivers/test-node.ts';
import { cannotRun, type Place, runcTest as test } from './cluster.ts';

const patch = btoa(JSON.stringify([{ op: 'add', path: '/data', value: { seenBy: 'the pod' } }]));
const review = `#!/bin/sh
uid=$(head -c $CONTENT_LENGTH | grep -o '"uid":"[^"]*"' | head -1)
printf 'Content-Type: application/json\\r\\n\\r\\n'
echo '{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{'$uid',"allowed":true,"patchType":"JSONPatch","patch":"${patch}"}}'`;
const discovery = { kind: 'APIResourceList', apiVersion: 'v1', groupVersion: 'example.test/v1', resources: [] };

/** A Service with one pod that speaks TLS. Gives the bundle that trusts it. */
async function serveTls(place: Place): Promise<string> {
  const hosts = [`extension.${place.namespace}.svc`];
  const { certificate, key } = issueKeyPair({
    subject: { commonName: 'extension' },
    usages: ['server'],
    hosts,
    lifetimeMs: 3_600_000,
  });
  const env = Object.entries({ PEM: certificate + key, REVIEW: review, LIST: JSON.stringify(discovery) });
  const script = `cd /www; mkdir -p cgi-bin apis/example.test; echo "$LIST" >apis/example.test/v1
    printf %s "$REVIEW" >cgi-bin/review; chmod +x cgi-bin/review; echo "$PEM" >/pem; httpd
    exec socat OPENSSL-LISTEN:8443,fork,cert=/pem,verify=0 TCP4:127.0.0.1:80`;
  await place.service('extension', { ports: [{ port: 443, targetPort: 8443 }] });
  await place.pod(
    'extension',
    { nodeName: 'node-2' },
    {
      command: ['sh', '-c', script],
      env: env.map(([name, value]) => ({ name, value })),
      readinessProbe: { httpGet: { scheme: 'HTTPS', port: 8443 }, timeoutSeconds: 20 },
    },
  );
  return btoa(certificate);
}

describe.skipIf(cannotRun)(`the API server reaches pods on runc (${cannotRun ?? 'runs'})`, () => {
  test('as a webhook, as an aggregated API and through its proxies', async ({ place }) => {
    const { client, namespace, kubectl } = place;
    const [caBundle, service] = [await serveTls(place), { namespace, name: 'extension' }];
    const webhook = {
      name: 'review.example.test',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None' as const,
      clientConfig: { caBundle, service: { ...service, path: '/cgi-bin/review' } },
      rules: [{ operations: ['CREATE' as const], apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'] }],
    };
    await client.create(MutatingWebhookConfiguration.of({ metadata: { name: 'review' }, webhooks: [webhook] }));
    const create = async () => (await client.create(ConfigMap.of({ metadata: { generateName: 'new-' } }))).data;
    await expect.poll(create, patiently).toEqual({ seenBy: 'the pod' });

    const spec = {
      group: 'example.test',
      version: 'v1',
      groupPriorityMinimum: 1,
      versionPriority: 1,
      caBundle,
      service,
    };
    await client.create(APIService.of({ metadata: { name: 'v1.example.test' }, spec }));
    await kubectl('wait', '--for=condition=Available', 'apiservice/v1.example.test', '--timeout=60s');
    expect(JSON.parse(await kubectl('get', '--raw', '/apis/example.test/v1'))).toEqual(discovery);

    for (const path of ['services/https:extension:443', 'pods/extension:80'])
      expect(await kubectl('get', '--raw', `/api/v1/namespaces/${namespace}/${path}/proxy/`)).toBe('hello\n');
  });
});
