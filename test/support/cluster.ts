import { test } from 'vitest';
import { type ClusterContext, clusterFixtures, type TestClusterOptions } from '../../src/testing/index.ts';

/** A `test` whose cases each get a fresh cluster that has settled. */
export function clusterTest(options: TestClusterOptions = {}) {
  return test.extend<ClusterContext>(clusterFixtures(options));
}
