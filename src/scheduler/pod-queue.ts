import { getOrCreate } from '../base/collections.ts';
import { type PodFacts, shapeOf } from './pod-facts.ts';

/** Unschedulable pods of one shape. What is true of one is true of all, so only one at a time is tried again. */
interface Crowd {
  readonly shape: string;
  readonly members: Set<PodFacts>;
  message: string;
  /** How many changes the cluster had seen when the message was found. */
  foundAt: number;
}

/** The pods without a node: those to try, by priority and then in order of arrival, and those that wait for a change. */
export class PodQueue {
  readonly #due = new Map<number, Set<PodFacts>>();
  readonly #crowds = new Map<string, Crowd>();
  readonly #crowdOf = new Map<PodFacts, Crowd>();
  #changes = 0;

  get hasDue(): boolean {
    return this.#due.size > 0;
  }

  add(facts: PodFacts): void {
    getOrCreate(this.#due, facts.priority, () => new Set()).add(facts);
  }

  /** The pod must then be parked or removed. */
  take(): PodFacts | undefined {
    const [facts] = this.#due.get(Math.max(...this.#due.keys())) ?? [];
    if (facts) this.#withdraw(facts);
    return facts;
  }

  /** If it was its crowd's turn, the turn passes to the next member. */
  remove(facts: PodFacts): void {
    this.#withdraw(facts);
    const crowd = this.#crowdOf.get(facts);
    if (!crowd) return;
    this.#crowdOf.delete(facts);
    crowd.members.delete(facts);
    const [next] = crowd.members;
    if (next) this.add(next);
    else this.#crowds.delete(crowd.shape);
  }

  /** Why the pod fits nowhere, if one of its shape was tried since the last change. */
  knownMessage(facts: PodFacts): string | undefined {
    const crowd = this.#crowds.size > 0 ? this.#crowds.get(shapeOf(facts)) : undefined;
    return crowd?.foundAt === this.#changes ? crowd.message : undefined;
  }

  /** Returns the pods to which the message is news. A pod that waits `alone` has a case of its own, as a nominee does. */
  park(facts: PodFacts, message: string, alone: boolean): PodFacts[] {
    const shape = alone ? facts.pod.metadata.uid : shapeOf(facts);
    if (this.#crowdOf.get(facts)?.shape !== shape) this.remove(facts);
    const crowd = getOrCreate(this.#crowds, shape, (): Crowd => ({ shape, members: new Set(), message, foundAt: 0 }));
    const newcomers = crowd.members.has(facts) ? [] : [facts];
    crowd.members.add(facts);
    this.#crowdOf.set(facts, crowd);
    const told = crowd.message === message ? newcomers : [...crowd.members];
    crowd.message = message;
    crowd.foundAt = this.#changes;
    return told;
  }

  /** Notes a change in the cluster, and makes the waiting pods due that it could help. */
  wake(couldHelp: (facts: PodFacts) => boolean = () => true): void {
    this.#changes++;
    for (const { members } of this.#crowds.values()) {
      const [first] = members;
      if (first && couldHelp(first)) this.add(first);
    }
  }

  #withdraw(facts: PodFacts): void {
    const peers = this.#due.get(facts.priority);
    if (peers?.delete(facts) && peers.size === 0) this.#due.delete(facts.priority);
  }
}
