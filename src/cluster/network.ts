import { keepApiEndpoints } from '../node/network/built-in-services.ts';
import type { NetworkNode } from '../node/network/network-node.ts';
import type { JoinNetwork } from '../node/node-context.ts';
import type { RunningNode } from '../node/node.ts';
import { apiTargetPort } from '../server/bootstrap.ts';
import type { ControlPlane } from './assemble.ts';

/** Simulated nodes get only the API's endpoints, and the network's code is not loaded for them. */
export async function connectNodes(
  plane: ControlPlane,
  running: readonly RunningNode[],
): Promise<JoinNetwork | undefined> {
  const context = plane.contextFor('pinnace-network');
  const [first, ...others] = running.flatMap(asNetworkNode);
  const apiIp = first?.network.gatewayIp ?? running[0]?.driver.info.nodeIp;
  if (apiIp) await keepApiEndpoints(context, apiIp, apiTargetPort);
  if (!first) return undefined;
  const { startNetwork } = await import('../node/network/index.ts');
  const firewall = await startNetwork(context, {
    nodes: [first, ...others],
    api: { port: apiTargetPort, accept: (socket) => plane.listener.accept(socket) },
  });
  return (pod, ip) => firewall.admit(pod, ip);
}

function asNetworkNode({ name, podCidr, driver }: RunningNode): NetworkNode[] {
  const { network, info } = driver;
  if (!network) return [];
  return [{ name, podCidr, network, ips: [info.nodeIp, network.gatewayIp], dial: (ip, port) => driver.dial(ip, port) }];
}
