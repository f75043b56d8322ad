// Chooses the runtime, and starts the cluster's nodes and the provisioner of their storage.
import { join } from 'node:path';
import { podCidr } from '../api/cluster-facts.ts';
import { messageOf, PinnaceError } from '../base/errors.ts';
import { ipv4ToNumber, numberToIpv4 } from '../base/ip.ts';
import { ClusterFeed } from '../node/cluster-feed.ts';
import type { DriverFactory } from '../node/driver.ts';
import type { SimulationRule } from '../node/drivers/simulated/behaviour.ts';
import { simulatedDriver } from '../node/drivers/simulated/driver.ts';
import { type RunningNode, startNode } from '../node/node.ts';
import { startProvisioner } from '../node/volumes/provisioner.ts';
import type { ControllerContext } from '../reconcile/context.ts';

export interface NodesOptions {
  readonly clusterName: string;
  /** The cluster's data directory. */
  readonly directory: string;
  readonly runtime: 'auto' | 'runc' | 'simulated' | DriverFactory;
  readonly nodes?: number;
  readonly images?: readonly string[];
  readonly simulate?: readonly SimulationRule[];
  /** Whether to provide the default StorageClass. */
  readonly storage: boolean;
}

export interface Nodes {
  readonly byName: ReadonlyMap<string, RunningNode>;
  /** To be called also after the context's signal has aborted. */
  stop(): Promise<void>;
}

const mostNodes = 4096;

export async function startNodes(context: ControllerContext, options: NodesOptions): Promise<Nodes> {
  const { clusterName, directory, nodes: count = 1, images } = options;
  if (!Number.isInteger(count) || count < 1 || count > mostNodes) {
    throw new PinnaceError(`cannot start ${count} nodes: give a whole number from 1 to ${mostNodes}`);
  }
  const driver = driverFor(context, options, count);
  const feed = new ClusterFeed(context);
  const byName = new Map<string, RunningNode>();
  const stop = async (): Promise<void> => void (await Promise.all([...byName.values()].map((node) => node.stop())));

  const results = await Promise.allSettled(
    Array.from({ length: count }, (_, index) => {
      const name = `node-${index + 1}`;
      return startNode(context, {
        name,
        clusterName,
        driver,
        feed,
        images,
        podCidr: podCidrOf(index, count),
        directory: join(directory, 'nodes', name),
        staticPodDirectory: index === 0 ? join(directory, 'static-pods') : undefined,
      });
    }),
  );
  for (const result of results) if (result.status === 'fulfilled') byName.set(result.value.name, result.value);
  try {
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    if (options.storage)
      await startProvisioner(context, new Map([...byName].map(([name, node]) => [name, node.driver])));
    return { byName, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Each node gets a /24 while those last, and a smaller share in a larger cluster. */
function podCidrOf(index: number, count: number): string {
  const [base = '', clusterPrefix] = podCidr.split('/');
  const prefix = Math.max(24, Number(clusterPrefix) + Math.ceil(Math.log2(count)));
  return `${numberToIpv4(ipv4ToNumber(base) + index * 2 ** (32 - prefix))}/${prefix}`;
}

function driverFor({ log }: ControllerContext, { runtime, simulate }: NodesOptions, count: number): DriverFactory {
  if (typeof runtime === 'function') return runtime;
  const simulated = simulatedDriver(simulate);
  if (runtime === 'simulated') return simulated;
  if (runtime === 'runc' && count > 1) {
    throw new PinnaceError(`cannot start ${count} nodes on runc, which runs one. Use --runtime simulated.`);
  }
  if (runtime === 'runc') return runcDriver;
  if (count > 1) {
    log.warn(`the ${count} nodes are simulated, so nothing really runs: a real runtime gives one node`);
    return simulated;
  }
  return (setup) =>
    runcDriver(setup).catch((error: unknown) => {
      log.warn(`the node is simulated, so nothing really runs: ${messageOf(error)}`);
      return simulated(setup);
    });
}

const runcDriver: DriverFactory = () => Promise.reject(new PinnaceError('this build has no runc driver'));
