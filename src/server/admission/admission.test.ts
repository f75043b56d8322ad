import { expect } from 'vitest';
import { clusterTest } from '../../../test/support/cluster.ts';
import { pod } from '../../../test/support/hand-made.ts';
import { LimitRange, Namespace, PersistentVolumeClaim, ServiceAccount } from '../../api/generated/core-v1.ts';
import { Ingress, IngressClass } from '../../api/generated/networking-v1.ts';
import { RuntimeClass } from '../../api/generated/node-v1.ts';
import { PriorityClass } from '../../api/generated/scheduling-v1.ts';
import { StorageClass } from '../../api/generated/storage-v1.ts';

const test = clusterTest({ runtime: 'none' });
const withoutControllers = clusterTest({ runtime: 'none', controllers: 'none' });
const namespace = (name: string) => Namespace.of({ metadata: { name } });

test('a pod may follow its namespace at once', async ({ client }) => {
  await client.create(namespace('fresh'));
  const { spec } = await client.with({ namespace: 'fresh' }).create(pod('web'));
  expect(spec).toMatchObject({ serviceAccountName: 'default', priority: 0, preemptionPolicy: 'PreemptLowerPriority' });
  expect(spec.containers[0]?.volumeMounts?.[0]?.name).toBe(spec.volumes?.[0]?.name);
  expect(spec.tolerations?.map(({ tolerationSeconds }) => tolerationSeconds)).toEqual([300, 300]);
  await expect(client.create(pod('other', { serviceAccountName: 'absent' }))).rejects.toThrow(
    'serviceaccount "absent" not found',
  );
});

withoutControllers('a pod needs its account, and takes its settings', async ({ client }) => {
  await expect(client.create(pod('web'))).rejects.toThrow('error looking up service account default/default');
  const settings = { automountServiceAccountToken: false, imagePullSecrets: [{ name: 'registry' }] };
  await client.create(ServiceAccount.of({ metadata: { name: 'default' }, ...settings }));
  const { spec } = await client.create(pod('web'));
  expect([spec.volumes, spec.imagePullSecrets]).toEqual([undefined, settings.imagePullSecrets]);
  expect((await client.create(pod('own', { automountServiceAccountToken: true }))).spec.volumes).toHaveLength(1);
});

withoutControllers('nothing is made in a namespace that is absent or going', async ({ client }) => {
  const create = () => client.create(ServiceAccount.of({ metadata: { name: 'late', namespace: 'going' } }));
  await expect(create()).rejects.toThrow('namespaces "going" not found');
  await client.delete(await client.create(namespace('going')));
  await expect(create()).rejects.toMatchObject({
    code: 403,
    details: { causes: [{ reason: 'NamespaceTerminating' }] },
  });
  await expect(client.delete(namespace('kube-system'))).rejects.toThrow('this namespace may not be deleted');
});

test('a LimitRange fills in resources and bounds them', async ({ client }) => {
  const limits = [
    { type: 'Container', default: { cpu: '1' }, min: { cpu: '100m' }, maxLimitRequestRatio: { cpu: '4' } },
    { type: 'Pod', max: { cpu: '1500m' } },
  ];
  await client.create(LimitRange.of({ metadata: { name: 'bounds' }, spec: { limits } }));
  const { metadata, spec } = await client.create(pod('plain', { cpu: '500m' }));
  expect(spec.containers[0]?.resources).toEqual({ limits: { cpu: '1' }, requests: { cpu: '500m' } });
  expect(metadata.annotations).toEqual({
    'kubernetes.io/limit-ranger': 'LimitRanger plugin set: cpu limit for container main',
  });
  await expect(client.create(pod('small', { cpu: '50m' }))).rejects.toThrow(
    '[minimum cpu usage per Container is 100m, but request is 50m, cpu max limit to request ratio per Container is 4, but provided ratio is 20.000000]',
  );
  const containers = ['a', 'b'].map((name) => ({ name, image: 'app' }));
  await expect(client.create(pod('pair', { containers }))).rejects.toThrow(
    'maximum cpu usage per Pod is 1500m, but limit is 2',
  );
});

test('classes give a pod its priority, overhead and placement', async ({ client }) => {
  const usual = (name: string) => PriorityClass.of({ metadata: { name }, value: 7, globalDefault: true });
  await client.create(usual('usual'));
  await expect(client.create(usual('second'))).rejects.toThrow('Only one default can exist');
  await expect(client.create(pod('a', { priority: 9 }))).rejects.toThrow(
    'computed 7 from the given PriorityClass name',
  );
  await expect(client.create(pod('a', { priorityClassName: 'absent' }))).rejects.toThrow(
    'no PriorityClass with name absent',
  );

  const sandboxed = { runtimeClassName: 'sandbox' };
  await expect(client.create(pod('a', sandboxed))).rejects.toThrow('RuntimeClass "sandbox" not found');
  const scheduling = { nodeSelector: { sandbox: 'yes' }, tolerations: [{ operator: 'Exists' as const }] };
  await client.create(
    RuntimeClass.of({ metadata: { name: 'sandbox' }, handler: 'vm', overhead: { podFixed: { cpu: '1' } }, scheduling }),
  );
  await expect(client.create(pod('a', { ...sandboxed, nodeSelector: { sandbox: 'no' } }))).rejects.toThrow('conflict');
  expect((await client.create(pod('a', sandboxed))).spec).toMatchObject({
    priority: 7,
    priorityClassName: 'usual',
    overhead: { cpu: '1' },
    ...scheduling,
  });
});

withoutControllers(
  'claims and ingresses get the default class, and a claim grows only if its class allows',
  async ({ client }) => {
    const marked = (prefix: string) => ({
      name: 'usual',
      annotations: { [`${prefix}.kubernetes.io/is-default-class`]: 'true' },
    });
    const storageClass = await client.create(
      StorageClass.of({ metadata: marked('storageclass'), provisioner: 'example.com/disk' }),
    );
    await client.create(
      IngressClass.of({ metadata: marked('ingressclass'), spec: { controller: 'example.com/proxy' } }),
    );
    const defaultBackend = { service: { name: 'web', port: { number: 80 } } };
    expect(
      (await client.create(Ingress.of({ metadata: { name: 'web' }, spec: { defaultBackend } }))).spec.ingressClassName,
    ).toBe('usual');

    const spec = { accessModes: ['ReadWriteOnce' as const], resources: { requests: { storage: '1Gi' } } };
    const classless = await client.create(
      PersistentVolumeClaim.of({ metadata: { name: 'classless' }, spec: { ...spec, storageClassName: '' } }),
    );
    expect(classless.spec.storageClassName).toBe('');
    const claim = await client.create(PersistentVolumeClaim.of({ metadata: { name: 'data' }, spec }));
    expect(claim).toMatchObject({
      metadata: { finalizers: ['kubernetes.io/pvc-protection'] },
      spec: { storageClassName: 'usual' },
    });
    await client.patch(claim, { status: { phase: 'Bound' } }, { subresource: 'status' });
    const grow = () => client.patch(claim, { spec: { resources: { requests: { storage: '2Gi' } } } });
    await expect(grow()).rejects.toThrow('must support resize');
    await client.patch(storageClass, { allowVolumeExpansion: true });
    expect((await grow()).spec.resources?.requests).toEqual({ storage: '2Gi' });
  },
);
