export type { ActiveFault, Fault, Faults, RequestFilter } from '../cluster/controls/faults.ts';
export type { RecordedChange, RecordedRequest } from '../cluster/controls/recording.ts';
export type { SettleOptions } from '../cluster/controls/settle.ts';
export { type ClusterContext, clusterFixtures, withCluster } from './fixtures.ts';
export { ClusterSnapshot } from './cluster-snapshot.ts';
export { startTestCluster, type TestCluster, type TestClusterOptions } from './test-cluster.ts';
