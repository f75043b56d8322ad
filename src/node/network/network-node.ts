import type { Duplex } from 'node:stream';
import type { NodeNetwork } from '../driver.ts';
import type { NodeFacts } from './rules/translations.ts';

/** All that the network needs of a node, whatever its driver. */
export interface NetworkNode extends NodeFacts {
  readonly network: NodeNetwork;
  dial(ip: string, port: number): Promise<Duplex>;
}

/** Gives the first node for what runs on none of ours. */
export type NodeFinder = (name?: string) => NetworkNode;
