import { expect } from 'vitest';
import { clusterTest } from '../../../../../test/support/cluster.ts';
import { Namespace } from '../../../../api/generated/core-v1.ts';

const test = clusterTest({ runtime: 'none', controllers: 'none' });

test('a deleted Namespace is Terminating until it is finalized', async ({ client }) => {
  const { metadata } = await client.create(Namespace.of({ metadata: { generateName: 'team-' } }));
  expect(metadata.labels).toEqual({ 'kubernetes.io/metadata.name': metadata.name });
  await client.delete(Namespace.of({ metadata }));

  const held = await client.update({ ...(await client.get(Namespace, metadata.name)), spec: {} });
  expect(held).toMatchObject({ spec: { finalizers: ['kubernetes'] }, status: { phase: 'Terminating' } });
  await client.update({ ...held, spec: {} }, { subresource: 'finalize' });
  expect(await client.find(Namespace, metadata.name)).toBeUndefined();
});
