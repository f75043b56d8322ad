import { expect } from 'vitest';
import { clusterTest } from '../../../test/support/cluster.ts';
import { simulatedPod } from '../../../test/support/pods.ts';
import { first } from '../../../test/support/workloads.ts';

clusterTest()("a node's addresses are listed, found, reserved and released", async ({ cluster, client }) => {
  const { addresses } = first(cluster.nodes);
  const reserved = await addresses.allocate();
  const { uid } = (await client.create(simulatedPod('web'))).metadata;
  await client.create(simulatedPod('agent', { hostNetwork: true }));
  await cluster.settled();

  const web = await addresses.find('default/web');
  expect(web).toMatchObject({ id: uid, type: 'pod', ip: expect.not.stringMatching(`^${reserved.ip}$`) });
  expect([await addresses.find(uid), await addresses.find(web?.ip ?? '')]).toEqual([web, web]);
  expect(await addresses.find('default/agent')).toMatchObject({ type: 'host' });
  await expect(addresses.release(uid)).rejects.toThrow('goes with the pod');
  await addresses.release(reserved.id);
  expect((await addresses.list()).map(({ pod }) => pod?.name)).toEqual(['web', 'agent']);
});
