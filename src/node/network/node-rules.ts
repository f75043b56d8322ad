import type { NetworkNode } from './network-node.ts';
import { hostPortsOf } from './pod-addresses.ts';
import { policyRules, type PolicyWorld } from './rules/policy-rules.ts';
import { serviceRules } from './rules/service-rules.ts';
import { scriptFor, type TablePart } from './rules/table.ts';
import {
  hostPortTranslations,
  serviceTranslations,
  staleUdpAddresses,
  type Translation,
} from './rules/translations.ts';
import type { ProxiedPort } from './service-ports.ts';

export interface World extends PolicyWorld {
  readonly ports: readonly ProxiedPort[];
  zoneOfNode(name: string): string | undefined;
}

/** One node's nftables table. Its updates must not overlap. */
export class NodeRules {
  readonly #node: NetworkNode;
  /** Absent where we do not know what the kernel has. */
  #table: readonly TablePart[] | undefined;
  #translations: readonly Translation[] = [];
  #isLost = false;

  /** `onLost` is called when the node's network was made anew, and needs an update. */
  constructor(node: NetworkNode, onLost: () => void) {
    this.#node = node;
    node.network.onRulesLost?.(() => {
      this.#isLost = true;
      onLost();
    });
  }

  async update(world: World): Promise<void> {
    const node = this.#node;
    const translations = [
      ...world.ports.flatMap((port) => serviceTranslations(port, node, world.zoneOfNode(node.name))),
      ...world.pods.flatMap(hostPortsOf).flatMap((port) => hostPortTranslations(port, node)),
    ];
    const table = [...serviceRules(translations, node), ...policyRules(world, node.name)];
    const script = scriptFor(this.#isLost ? undefined : this.#table, table);
    this.#isLost = false;
    this.#table = undefined;
    if (script) await node.network.applyRules(script);
    this.#table = table;
    for (const ip of staleUdpAddresses(this.#translations, translations)) await node.network.forgetUdpFlows(ip);
    this.#translations = translations;
  }
}
