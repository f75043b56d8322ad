import { test } from 'vitest';
import type { Client } from '../../src/client/client.ts';
import { type Cluster, type ClusterOptions, startCluster } from '../../src/cluster/index.ts';

/** A `test` whose cases each get a fresh cluster that has settled. */
export function clusterTest(options: ClusterOptions = {}) {
  return test.extend<{ cluster: Cluster; client: Client }>({
    cluster: async ({}, use) => {
      const cluster = await startCluster(options);
      await cluster.settled();
      await use(cluster);
      await cluster.stop();
    },
    client: ({ cluster }, use) => use(cluster.client),
  });
}
