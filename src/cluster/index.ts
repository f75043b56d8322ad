export { PinnaceError } from '../base/errors.ts';
export type { Cluster, ClusterClock } from './cluster.ts';
export type { ClusterOptions } from './options.ts';
export { startCluster } from './start-cluster.ts';
