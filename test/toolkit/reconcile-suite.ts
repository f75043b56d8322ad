import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { parseYaml } from '../../src/api/yaml.ts';
import { issueKeyPair, yearMs } from '../../src/base/certificates.ts';
import {
  ConfigMap,
  type CustomResourceDefinition,
  Deployment,
  Event,
  kindOf,
  Lease,
  MutatingWebhookConfiguration,
} from '../../src/client/index.ts';
import {
  Controller,
  Manager,
  type ReconcileRequest,
  serveWebhooks,
  type Webhook,
  withFinalizer,
} from '../../src/reconcile/index.ts';
import { eventually } from '../support/eventually.ts';
import { recordingLog } from '../support/recording-log.ts';
import { type Target, targetTest } from './target.ts';

const example = join(import.meta.dirname, '../../examples/operator');

export function reconcileSuite(target: Target) {
  const test = targetTest(target);

  test('a finalizer holds an object until it is cleaned up after', async ({ client }) => {
    await using manager = new Manager(client, { name: 'buckets', namespace: client.namespace, log: recordingLog() });
    const buckets = new Set<string>();
    let refusals = 2;
    const reconcile = async (request: ReconcileRequest) => {
      const object = await manager.informers.read(ConfigMap, request);
      if (!object) return undefined;
      return withFinalizer(manager.client, object, 'toolkit.test/bucket', {
        apply: async () => void buckets.add(request.name),
        async cleanUp() {
          if (refusals-- > 0) throw new Error('the storage is down');
          buckets.delete(request.name);
        },
      });
    };
    new Controller(manager, { name: 'bucket', reconcile }).for(ConfigMap);
    await manager.start();
    const photos = await client.create(ConfigMap.of({ metadata: { name: 'photos' } }));
    await eventually(() => expect([...buckets]).toEqual(['photos']));
    await client.delete(photos);
    await eventually(async () => expect(await client.list(ConfigMap)).toEqual([]));
    expect([...buckets]).toEqual([]);
  });

  test('of two managers only the leader works, and the other takes over when it stops', async ({ client }) => {
    const worked: string[] = [];
    const replica = async (identity: string) => {
      const leaderElection = { identity, leaseMs: 120_000, retryMs: 50 };
      const manager = new Manager(client, {
        name: 'pair',
        namespace: client.namespace,
        leaderElection,
        log: recordingLog(),
      });
      onTestFinished(() => manager.stop());
      new Controller(manager, {
        name: 'note',
        reconcile: async ({ name }) => void worked.push(`${identity} ${name}`),
      }).for(ConfigMap);
      await manager.start();
      return manager;
    };
    const first = await replica('first');
    await first.mayWork;
    const second = await replica('second');
    await client.create(ConfigMap.of({ metadata: { name: 'a' } }));
    await eventually(() => expect([worked, second.informers.of(ConfigMap).list().length]).toEqual([['first a'], 1]));
    await first.stop();
    await eventually(() => expect(worked).toEqual(['first a', 'second a']));
    expect((await client.get(Lease, 'pair')).spec).toMatchObject({ holderIdentity: 'second', leaseTransitions: 1 });
  });

  test('a webhook changes, warns of and denies objects', async ({ client }) => {
    const authority = issueKeyPair({ subject: { commonName: 'test' }, usages: ['authority'], lifetimeMs: yearMs });
    const { certificate: cert, key } = issueKeyPair(
      { subject: { commonName: 'hook' }, usages: ['server'], hosts: ['127.0.0.1'], lifetimeMs: yearMs },
      authority,
    );
    const stamp: Webhook<ConfigMap> = ({ object }) => {
      if (!object?.data) return { deny: 'it is empty' };
      if (object.data.crash) throw new Error('a bug');
      delete object.data.draft;
      object.metadata.annotations = { ...object.metadata.annotations, 'toolkit.test/seen': 'yes' };
      return { warnings: ['stamped'] };
    };
    const log = recordingLog();
    await using server = await serveWebhooks(
      { port: 0, host: '127.0.0.1', tls: { cert, key }, log },
      { '/stamp': stamp },
    );
    const webhook = {
      name: 'stamp.toolkit.test',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None' as const,
      clientConfig: { url: `https://127.0.0.1:${server.port}/stamp`, caBundle: btoa(authority.certificate) },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': client.namespace } },
      rules: [{ operations: ['CREATE' as const], apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'] }],
    };
    await client.create(MutatingWebhookConfiguration.of({ metadata: { name: client.namespace }, webhooks: [webhook] }));
    const warnings: string[] = [];
    const create = (data?: Record<string, string>) =>
      client
        .with({ onWarning: (text) => warnings.push(text) })
        .create(ConfigMap.of({ metadata: { name: 'a', annotations: { own: '1' } }, data }), { dryRun: true });

    await eventually(() => expect(create()).rejects.toThrow('denied the request: it is empty'));
    const { metadata, data } = await create({ draft: '1', kept: '1' });
    expect([metadata.annotations, data, warnings]).toEqual([
      { own: '1', 'toolkit.test/seen': 'yes' },
      { kept: '1' },
      ['stamped'],
    ]);
    await expect(create({ crash: '1' })).rejects.toThrow('failed calling webhook');
    expect(log.lines.join('')).toContain('a bug');
  });

  test('the example operator keeps a Website served, and ends cleanly on SIGTERM', async ({ client }) => {
    const Website = kindOf({ apiVersion: 'example.com/v1', kind: 'Website' });
    await client.create(parseYaml(await readFile(join(example, 'crd.yaml'), 'utf8')) as CustomResourceDefinition);
    const site = await eventually(() =>
      client.create(Website.of({ metadata: { name: 'shop' }, spec: { html: 'open' } })),
    );
    const operator = spawn(process.execPath, ['--import=tsx', join(example, 'operator.ts')], {
      env: { ...process.env, KUBECONFIG: target().kubeconfigPath },
      stdio: ['ignore', 'ignore', 'inherit'],
    });
    onTestFinished(() => void operator.kill('SIGKILL'));
    const exited = once(operator, 'exit');
    const expectPage = (html: string) =>
      eventually(async () => expect((await client.get(ConfigMap, 'shop')).data).toEqual({ 'index.html': html }));

    await expectPage('open');
    await client.patch(site, { spec: { html: 'closed', replicas: 2 } });
    await expectPage('closed');
    await client.delete(ConfigMap, 'shop');
    await expectPage('closed');
    const ready = { status: { replicas: 2, readyReplicas: 2 } };
    await eventually(() => client.patch(Deployment, 'shop', ready, { subresource: 'status' }));
    await eventually(async () =>
      expect((await client.get(Website, 'shop')).status).toEqual({ observedGeneration: 2, readyReplicas: 2 }),
    );

    operator.kill('SIGTERM');
    expect(await exited).toEqual([0, null]);
    expect((await client.list(Event)).map(({ message }) => message)).toContain('generation 2');
    expect((await client.get(Lease, { namespace: 'default', name: 'website-operator' })).spec.holderIdentity).toBe('');
  });
}
