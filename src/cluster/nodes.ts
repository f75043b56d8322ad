// Chooses the runtime, and starts the cluster's nodes and the provisioner of their storage.
import { podCidr } from '../api/cluster-facts.ts';
import { Pod } from '../api/generated/core-v1.ts';
import { onAbort } from '../base/environment.ts';
import { messageOf } from '../base/errors.ts';
import { ipv4ToNumber, numberToIpv4 } from '../base/ip.ts';
import type { Log } from '../base/log.ts';
import { ClusterFeed } from '../node/cluster-feed.ts';
import type { DriverFactory } from '../node/driver.ts';
import { simulatedDriver } from '../node/drivers/simulated/driver.ts';
import { NodeAddresses } from '../node/network/addresses.ts';
import type { JoinNetwork } from '../node/node-context.ts';
import type { NodeIdentity } from '../node/node-object.ts';
import { type RunningNode, startNode } from '../node/node.ts';
import { startProvisioner } from '../node/volumes/provisioner.ts';
import type { ControlPlane } from './assemble.ts';
import type { ClusterNode } from './cluster.ts';
import { dockerDriver, hasRunOnDocker, leaveEngineIfTemporary } from './docker-runtime.ts';
import { type ClusterNetwork, connectNodes } from './network.ts';

export interface Place {
  readonly name: string;
  readonly uid: string;
  readonly podCidr: string;
}

/** What a server does differently when other processes run nodes of its cluster too. */
export interface AmongHosts {
  placesFor(plane: ControlPlane, count: number): Promise<Place[]>;
  /** Starts one of the server's own nodes so that other servers reach it. */
  expose(
    plane: ControlPlane,
    place: Place,
    start: (host: NodeIdentity['host']) => Promise<RunningNode>,
  ): Promise<RunningNode>;
  /** Starts the network and the provisioner of storage. */
  connect(plane: ControlPlane, nodes: readonly RunningNode[]): Promise<ClusterNetwork>;
}

/** Resolves once the nodes take pods. */
export async function startNodes(plane: ControlPlane, hosting?: AmongHosts): Promise<ClusterNode[]> {
  const { options, directory, teardown, connections, contextFor } = plane;
  const count = options.runtime === 'none' ? 0 : (options.nodes ?? 1);
  const places = await hosting?.placesFor(plane, count);
  const context = contextFor('kubelet');
  const shared = { clusterName: plane.name, feed: new ClusterFeed(context), images: options.image };
  const driver = warningOnce(driverFor(plane));
  const nodes: RunningNode[] = [];
  teardown.add(() => leaveEngineIfTemporary(plane));
  teardown.add(() => Promise.all(nodes.map((node) => node.stop())));
  // The network needs all nodes, and the pods of an earlier run wait for it.
  let announceNetwork: (join?: JoinNetwork) => void = () => {};
  const network = new Promise<JoinNetwork | undefined>((resolve) => (announceNetwork = resolve));
  onAbort(context.signal, () => announceNetwork());

  // One after another, because a real node joins those before it.
  for (let index = 0; index < count; index++) {
    const place = places?.[index];
    const name = place?.name ?? `node-${index + 1}`;
    const start = (host?: NodeIdentity['host']): Promise<RunningNode> =>
      startNode(context, {
        ...shared,
        name,
        host,
        driver,
        podCidr: place?.podCidr ?? podCidrOf(index, count),
        joinNetwork: async (pod, ip) => (await network)?.(pod, ip),
        directory: directory.nodeDirectory(name),
        staticPodDirectory: index === 0 ? directory.staticPods : undefined,
      });
    const node = await (hosting && place ? hosting.expose(plane, place, start) : start());
    nodes.push(node);
    connections.set(name, node.connection);
  }
  const { joinNetwork, ports } = await (hosting ? hosting.connect(plane, nodes) : connectNodes(plane, nodes));
  announceNetwork(joinNetwork);
  plane.ports = ports;
  if (!hosting && !options.disable?.includes('storage')) {
    await startProvisioner(contextFor('pinnace-provisioner'), new Map(nodes.map((node) => [node.name, node.driver])));
  }
  return nodes.map((node) => ({
    name: node.name,
    podCidr: node.podCidr,
    driver: node.driver,
    addresses: new NodeAddresses(node.driver, () => context.informers.of(Pod).list()),
    stop: () => node.stop(),
  }));
}

/** Each node gets a /24 while those last, and a smaller share in a larger cluster. */
function podCidrOf(index: number, count: number): string {
  const [base = '', clusterPrefix] = podCidr.split('/');
  const prefix = Math.max(24, Number(clusterPrefix) + Math.ceil(Math.log2(count)));
  return `${numberToIpv4(ipv4ToNumber(base) + index * 2 ** (32 - prefix))}/${prefix}`;
}

function driverFor(plane: ControlPlane): DriverFactory {
  const { runtime = 'simulated', simulate } = plane.options;
  if (typeof runtime === 'function') return runtime;
  if (runtime === 'runc') return runcDriver;
  if (runtime === 'docker') return dockerDriver;
  const simulated = simulatedDriver(simulate);
  if (runtime !== 'auto') return simulated;
  return firstThatRuns(hasRunOnDocker(plane) ? [dockerDriver, runcDriver] : [runcDriver, dockerDriver], simulated);
}

/** All nodes share a machine, so what it lacks is worth saying once. */
function warningOnce(factory: DriverFactory): DriverFactory {
  const said = new Set<string>();
  return (setup) => {
    let hasStarted = false;
    const warn: Log['warn'] = (message, details) => {
      if (hasStarted || !said.has(message)) setup.log.warn(message, details);
      if (!hasStarted) said.add(message);
    };
    return factory({ ...setup, log: { ...setup.log, warn } }).finally(() => (hasStarted = true));
  };
}

/** The first node decides for all. */
function firstThatRuns(candidates: readonly DriverFactory[], simulated: DriverFactory): DriverFactory {
  let chosen: DriverFactory | undefined;
  return async (setup) => {
    const obstacles: string[] = [];
    for (const candidate of chosen ? [] : candidates) {
      const driver = await candidate(setup).catch((error: unknown) => void obstacles.push(messageOf(error)));
      if (!driver) continue;
      chosen = candidate;
      return driver;
    }
    if (!chosen) setup.log.warn(`pods are only simulated, and nothing really runs: ${obstacles.join('; ')}`);
    return (chosen ??= simulated)(setup);
  };
}

const runcDriver: DriverFactory = async (setup) => {
  const { createRuncDriver } = await import('../node/drivers/runc/index.ts');
  return createRuncDriver(setup);
};
