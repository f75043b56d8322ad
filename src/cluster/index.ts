export { PinnaceError } from '../base/errors.ts';
export type { Driver, DriverFactory } from '../node/driver.ts';
export type { SimulationRule } from '../node/drivers/simulated/behaviour.ts';
export type { Cluster, ClusterClock } from './cluster.ts';
export type { ClusterOptions } from './options.ts';
export { startCluster } from './start-cluster.ts';
