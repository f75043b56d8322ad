import type { Duplex } from 'node:stream';
import type { NodeNetwork } from '../driver.ts';
import type { NodeFacts } from './rules/translations.ts';

/** All that the network needs of a node, whatever its driver. */
export interface NetworkNode extends NodeFacts {
  readonly network: NodeNetwork;
  dial(ip: string, port: number): Promise<Duplex>;
}

/** The way from this process to a node's pods. Any node will do for what runs on none. */
export type NodeFinder = (name?: string) => Pick<NetworkNode, 'dial'> & { network: Pick<NodeNetwork, 'bindUdp'> };
