import type { Node } from '../api/generated/core-v1.ts';
import type { Shared } from '../api/kind.ts';
import { type Amounts, amountsOf, NodeUsage } from '../api/pod-fit.ts';
import { getOrCreate } from '../base/collections.ts';
import { adjustCount, Census, type CensusQuery } from './census.ts';
import type { PodFacts } from './pod-facts.ts';

/** A node with the sums of what is on it. */
export interface Host {
  readonly name: string;
  readonly node: Shared<Node>;
  readonly allocatable: Amounts;
  readonly usage: NodeUsage;
  readonly load: { cpu: number; memory: number };
}

export interface Resident {
  readonly facts: PodFacts;
  readonly nodeName: string;
}

const rememberedTopologies = 256;

/** Which pod is on which node, counting those whose binding is still on its way. */
export class ClusterView {
  readonly census: Census = new Census();
  readonly #hosts = new Map<string, Host>();
  readonly #residents = new Map<string, Resident>();
  /** Also for nodes that we do not know, or not yet. */
  readonly #podsByNode = new Map<string, Set<PodFacts>>();
  readonly #claimUsers = new Map<string, number>();
  readonly #domains = new Map<string, ReadonlySet<string>>();
  #hostList: Host[] | undefined;

  get hosts(): readonly Host[] {
    return (this.#hostList ??= [...this.#hosts.values()]);
  }

  host(name: string): Host | undefined {
    return this.#hosts.get(name);
  }

  resident(uid: string): Resident | undefined {
    return this.#residents.get(uid);
  }

  podsOn(nodeName: string): PodFacts[] {
    return [...(this.#podsByNode.get(nodeName) ?? [])];
  }

  isClaimInUse(key: string): boolean {
    return this.#claimUsers.has(key);
  }

  /** Every domain that has a node, with or without pods. */
  domains({ key, domainOf }: Pick<CensusQuery, 'key' | 'domainOf'>): ReadonlySet<string> {
    if (this.#domains.size > rememberedTopologies) this.#domains.clear();
    return getOrCreate(this.#domains, key, () => new Set(this.hosts.flatMap(({ node }) => domainOf(node) ?? [])));
  }

  /** Without a node, it removes the one of that name. */
  setNode(name: string, node: Shared<Node> | undefined): void {
    const pods = this.podsOn(name);
    for (const facts of pods) this.#account(facts, name, -1);
    if (node) {
      const allocatable = amountsOf(node.status.allocatable);
      this.#hosts.set(name, { name, node, allocatable, usage: new NodeUsage(), load: { cpu: 0, memory: 0 } });
    } else this.#hosts.delete(name);
    for (const facts of pods) this.#account(facts, name, 1);
    this.#hostList = undefined;
    this.#domains.clear();
  }

  place(facts: PodFacts, nodeName: string): void {
    this.remove(facts.pod.metadata.uid);
    this.#residents.set(facts.pod.metadata.uid, { facts, nodeName });
    getOrCreate(this.#podsByNode, nodeName, () => new Set()).add(facts);
    this.#account(facts, nodeName, 1);
  }

  /** Says whether the pod had a place. */
  remove(uid: string): boolean {
    const resident = this.#residents.get(uid);
    if (!resident) return false;
    const pods = this.#podsByNode.get(resident.nodeName);
    if (pods?.delete(resident.facts) && pods.size === 0) this.#podsByNode.delete(resident.nodeName);
    this.#account(resident.facts, resident.nodeName, -1);
    return this.#residents.delete(uid);
  }

  /** Answers a question as if these pods had come to a node and those had left it. The view ends as it began. */
  supposing<T>(
    nodeName: string,
    { arrived = [], left = [] }: { arrived?: readonly PodFacts[]; left?: readonly PodFacts[] },
    ask: () => T,
  ): T {
    const shift = (by: 1 | -1): void => {
      for (const facts of arrived) this.#account(facts, nodeName, by);
      for (const facts of left) this.#account(facts, nodeName, by > 0 ? -1 : 1);
    };
    shift(1);
    try {
      return ask();
    } finally {
      shift(-1);
    }
  }

  #account(facts: PodFacts, nodeName: string, by: 1 | -1): void {
    const host = this.#hosts.get(nodeName);
    if (!host) return;
    if (by > 0) host.usage.add(facts.footprint);
    else host.usage.remove(facts.footprint);
    host.load.cpu += by * facts.load.cpu;
    host.load.memory += by * facts.load.memory;
    for (const key of facts.claimKeys) adjustCount(this.#claimUsers, key, by);
    this.census.record(facts, host.node, by);
  }
}
