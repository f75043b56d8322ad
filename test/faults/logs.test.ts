// No log holds a token or a Secret's value, even at its fullest, and even when things go wrong with them.
import { readFile, writeFile } from 'node:fs/promises';
import { request } from 'node:https';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { gatewayProxyPath } from '../../src/api/cluster-gateway.ts';
import { ValidatingWebhookConfiguration } from '../../src/api/generated/admissionregistration-v1.ts';
import { TokenRequest, TokenReview } from '../../src/api/generated/authentication-v1.ts';
import { Event, Pod, Secret, ServiceAccount } from '../../src/api/generated/core-v1.ts';
import { Ingress } from '../../src/api/generated/networking-v1.ts';
import { isPodReady } from '../../src/api/pods.ts';
import { createLog } from '../../src/base/log.ts';
import { type Cluster, startCluster } from '../../src/cluster/index.ts';
import { callerOf, httpsOptionsOf } from '../support/callers.ts';
import { gatewayTo } from '../support/fleet.ts';
import { folderTest as test } from '../support/folder.ts';
import { startJoinedNode, tokenOf } from '../support/joined-node.ts';
import { missing } from '../support/programs.ts';
import { testImage, writeTestImage } from '../support/test-image.ts';

const hidden = 'hunter2hunter2hunter2';
const patiently = { timeout: 60_000, interval: 200 };
const refused = () => {};
const base64 = (text: string) => Buffer.from(text).toString('base64');

/** Pods that use a Secret in each way, well and badly. A registry on a closed port of loopback refuses the pull. */
function podsOn(nodeName: string) {
  const valueFrom = { secretKeyRef: { name: 'good', key: 'password' } };
  const container = {
    name: 'app',
    image: testImage,
    env: [{ name: 'PASSWORD', valueFrom }],
    envFrom: [{ secretRef: { name: 'good' } }],
    volumeMounts: [{ name: 'good', mountPath: '/good' }],
  };
  const variants = {
    good: {},
    crashing: { command: ['/absent'], args: ['$(PASSWORD)'] },
    binary: { env: [{ name: 'BYTES', valueFrom: { secretKeyRef: { name: 'binary', key: 'bytes' } } }] },
    pulling: { image: '127.0.0.1:1/private:1' },
  };
  return Object.entries(variants).map(([name, change]) =>
    Pod.of({
      metadata: { name: `${name}-${nodeName}` },
      spec: {
        nodeName,
        containers: [{ ...container, ...change }],
        volumes: [{ name: 'good', secret: { secretName: 'good' } }],
        imagePullSecrets: [{ name: 'registry' }],
      },
    }),
  );
}

async function sendText(cluster: Cluster, contentType: string, text: string) {
  const options = await httpsOptionsOf(cluster, { headers: { 'content-type': contentType } });
  await new Promise((resolve, reject) => {
    request(`${cluster.url}/api/v1/namespaces/default/secrets`, { ...options, method: 'POST' }, (response) =>
      response.resume().on('end', resolve),
    )
      .on('error', reject)
      .end(text);
  });
}

test("neither the logs nor the Events hold a token, a key or a Secret's value", async ({ folder }) => {
  let logged = '';
  const log = createLog('debug', (line) => (logged += line));
  const isReal = !missing('sandbox', 'runc', 'busybox', 'nft');
  vi.stubEnv('PINNACE_IMAGE_DIR', join(folder, 'images'));
  await using cluster = await startCluster({
    log,
    listen: '127.0.0.1',
    dataDir: join(folder, 'server'),
    ...(isReal && { runtime: 'runc', image: [await writeTestImage(folder)] }),
  });
  const { client } = cluster;
  const joinToken = await tokenOf(cluster);
  const node = await startJoinedNode(cluster, join(folder, 'node'), { log, token: joinToken });
  await cluster.settled();

  const auths = { '127.0.0.1:1': { auth: base64(`ann:${hidden}`) } };
  const secrets = {
    good: { stringData: { password: hidden } },
    binary: { stringData: { bytes: `${hidden}\0` } },
    registry: {
      type: 'kubernetes.io/dockerconfigjson',
      stringData: { '.dockerconfigjson': JSON.stringify({ auths }) },
    },
    tls: { type: 'kubernetes.io/tls', stringData: { 'tls.crt': hidden, 'tls.key': hidden } },
  };
  for (const [name, content] of Object.entries(secrets))
    await client.create(Secret.of({ metadata: { name }, ...content }));
  for (const pod of ['node-1', 'far'].flatMap(podsOn)) await client.create(pod);
  const defaultBackend = { service: { name: 'absent', port: { number: 80 } } };
  await client.create(
    Ingress.of({ metadata: { name: 'web' }, spec: { defaultBackend, tls: [{ secretName: 'tls' }] } }),
  );
  await client.patch(Secret.of({ metadata: { name: 'good' } }), { data: { password: `${hidden}!` } }).catch(refused);
  await sendText(cluster, 'application/json', `{"kind": "Secret", "stringData": {"password": ${hidden}}}`);
  await sendText(cluster, 'application/yaml', `kind: Secret\nstringData:\n  password: "${hidden}\n :`);

  const account = await client.get(ServiceAccount, 'default');
  const { status } = await client.post<TokenRequest>(
    account,
    'token',
    TokenRequest.of({ metadata: {}, spec: { audiences: [] } }),
  );
  const token = status?.token ?? '';
  for (const shown of [token, `${token}x`, hidden, joinToken]) {
    await (await callerOf(cluster, { token: shown })).list(Secret).catch(refused);
    await client.create(TokenReview.of({ metadata: {}, spec: { token: shown, audiences: ['another'] } }));
  }

  const member = await startCluster({ runtime: 'none' });
  const gateway = await gatewayTo('gone', member);
  await member.stop();
  const credential = { type: 'ServiceAccountToken' as const, serviceAccountToken: hidden };
  await client.create({ ...gateway, spec: { access: { ...gateway.spec.access, credential } } });
  await client.request({ method: 'GET', path: `${gatewayProxyPath('gone')}/version` }).catch(refused);

  const rules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['*' as const], resources: ['secrets'] }];
  const webhook = {
    name: 'gone.example.test',
    clientConfig: { url: member.url },
    rules,
    admissionReviewVersions: ['v1'],
  };
  const webhooks = [{ ...webhook, sideEffects: 'None' as const, failurePolicy: 'Ignore' as const }];
  await client.create(ValidatingWebhookConfiguration.of({ metadata: { name: 'gone' }, webhooks }));
  await client.create(Secret.of({ metadata: { name: 'late' }, stringData: { password: hidden } }));

  for (const name of ['good-node-1', 'good-far'])
    await expect.poll(async () => isPodReady(await client.get(Pod, name)), patiently).toBe(true);
  const events = async () =>
    (await client.list(Event, { allNamespaces: true }))
      .map(({ involvedObject, type, message }) => `${involvedObject.name} ${type} ${message}`)
      .join('\n');
  for (const name of isReal ? ['pulling', 'crashing', 'binary'] : [])
    await expect.poll(events, patiently).toContain(`${name}-node-1 Warning`);
  const told = (await events()) + JSON.stringify((await client.list(Pod)).map((pod) => pod.status));
  await node.stop();
  await cluster.stop();

  const credentials = await readFile(cluster.paths.credentials, 'utf8');
  await writeFile(cluster.paths.credentials, credentials.replace('"-----BEGIN EC', '-----BEGIN EC'));
  await startCluster({ log, dataDir: cluster.dataDir }).catch((error: Error) => (logged += error.stack));
  expect(logged).toContain('credentials.json is damaged');
  expect(logged).toContain('gone.example.test');

  const keys = [...`${credentials}${JSON.stringify(node.keyPair)}`.matchAll(/PRIVATE KEY-----\\n([^\\-]+)/g)].map(
    ([, line]) => line,
  );
  expect(keys.length).toBeGreaterThan(4);
  const forbidden = [
    hidden,
    base64(hidden),
    auths['127.0.0.1:1'].auth,
    token.split('.')[2],
    joinToken.split('.')[1],
    ...keys,
  ];
  expect(`${logged}\n${told}`.split('\n').filter((line) => forbidden.some((text) => line.includes(text)))).toEqual([]);
});
