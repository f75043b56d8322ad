import { expect } from 'vitest';
import { clusterTest } from '../../../../../test/support/cluster.ts';
import { Event } from '../../../../api/generated/core-v1.ts';
import { Event as NewerEvent } from '../../../../api/generated/events-v1.ts';

const test = clusterTest({ runtime: 'none', controllers: 'none' });
const event = (name: string) =>
  Event.of({ metadata: { name }, involvedObject: { kind: 'Node', name }, message: 'text', count: 1 });

test('both APIs show one object', async ({ client }) => {
  const { metadata } = await client.create(event('a'));
  await client.create(event('b'));
  expect(await client.list(NewerEvent, { fieldSelector: 'regarding.name=a' })).toMatchObject([
    { metadata: { uid: metadata.uid }, note: 'text', deprecatedCount: 1 },
  ]);
});

test('an Event goes an hour after its last write', async ({ cluster, client }) => {
  const repeated = await client.create(event('repeated'));
  await client.create(event('once'));
  await cluster.clock.advance('40m');
  await client.update({ ...repeated, count: 2 });
  await cluster.clock.advance('40m');
  expect(await client.list(Event)).toMatchObject([{ metadata: { name: 'repeated' } }]);
  await cluster.clock.advance('40m');
  expect(await client.list(Event)).toEqual([]);
});
