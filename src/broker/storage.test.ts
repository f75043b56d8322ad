import { expect, test } from 'vitest';
import { StorageClass } from '../api/generated/storage-v1.ts';
import { planStorage } from './storage.ts';

const classOf = (name, metadata = {}) => StorageClass.of({ metadata: { name, ...metadata }, provisioner: 'any' });
const plan = (classes, fields = {}) =>
  planStorage(
    {
      name: 'juju-data-0',
      storageName: 'data',
      size: 64,
      model: 'shop',
      application: 'db',
      role: 'unit',
      owner: {},
      ...fields,
    },
    classes,
  );

test('classes are chosen by name, then by label, then as the default', () => {
  const byRank = [
    classOf('shop-juju-unit-storage'),
    classOf('juju-unit-storage'),
    classOf('own', { labels: { 'juju-storage': 'default', 'juju-model': 'shop' } }),
    classOf('shared', { labels: { 'juju-storage': 'db-unit-storage' } }),
    classOf('standard', { annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } }),
  ];
  for (const [rank, { metadata }] of byRank.entries())
    expect(plan([classOf('other'), ...byRank.slice(rank).reverse()]).claim.spec.storageClassName).toBe(metadata.name);
});

test('a named class is made if it is absent and has a provisioner', () => {
  const attributes = { 'storage-class': 'fast', 'storage-provisioner': 'example.test/ssd', 'parameters.type': 'nvme' };
  expect(plan([classOf('fast')], { attributes }).newClass).toBeUndefined();
  expect(plan([], { attributes, role: 'operator' }).newClass.reclaimPolicy).toBe('Delete');
  expect(plan([], { attributes })).toMatchObject({
    claim: { spec: { storageClassName: 'shop-fast', resources: { requests: { storage: '64Mi' } } } },
    newClass: {
      metadata: { name: 'shop-fast', labels: { 'juju-model': 'shop' } },
      parameters: { type: 'nvme' },
      reclaimPolicy: 'Retain',
    },
  });
});

test.for([
  [{}, 'cannot create persistent volume as no storage class matching'],
  [{ attributes: { 'storage-class': 'fast' } }, 'no storage class matching "fast"'],
  [{ attributes: { 'storage-provisioner': 'any' } }, 'needs a storage-class'],
  [{ attributes: { storageclass: 'fast' } }, 'unknown storage attribute "storageclass"'],
  [{ provider: 'ebs' }, 'invalid storage provider type "ebs" for data'],
  [{ size: 0.5 }, 'invalid size 0.5 for data'],
])('%j is refused', ([fields, message]) => {
  expect(() => plan([], fields)).toThrow(message);
});
