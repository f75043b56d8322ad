import { type Kind, keyOf, type KubeObject, type ObjectName, type Shared, splitApiVersion } from '../api/kind.ts';
import { controllerOf } from '../api/owners.ts';
import type { ControllerContext } from './context.ts';
import type { Change } from './informer.ts';
import { type Outcome, WorkQueue } from './work-queue.ts';

export interface ControllerOptions {
  readonly name: string;
  /** Gets a name, not an event: it reads the present state, in which the object may be gone. */
  readonly reconcile: (name: ObjectName) => Promise<Outcome>;
  readonly workers?: number;
}

/**
 * Turns changes into calls of one reconciler, which first runs when the context's informers have their lists.
 *
 * @example
 * new Controller(context, { name: 'replicaset', reconcile }).for(ReplicaSet).owns(Pod, ReplicaSet);
 */
export class Controller {
  readonly queue: WorkQueue<ObjectName>;
  readonly #context: ControllerContext;

  constructor(context: ControllerContext, { name, reconcile, workers = 4 }: ControllerOptions) {
    const { informers } = context;
    let synced: Promise<void> | undefined;
    const work = async (item: ObjectName): Promise<Outcome> => {
      await (synced ??= informers.synced());
      await informers.caughtUp();
      return context.signal.aborted ? undefined : reconcile(item);
    };
    this.#context = context;
    this.queue = new WorkQueue(context, { name, keyOf, work, workers });
  }

  /** Reconciles an object of this kind when it changes. */
  for<T extends KubeObject>(kind: Kind<T>, when?: (change: Change<T>) => boolean): this {
    return this.watches(kind, ({ metadata }) => [metadata], when);
  }

  /** Reconciles the `owner` that controls an object of this kind when that changes. */
  owns<T extends KubeObject, O extends KubeObject>(
    kind: Kind<T>,
    owner: Kind<O>,
    when?: (change: Change<T>) => boolean,
  ): this {
    const { group } = splitApiVersion(owner.apiVersion);
    const ownerOf = (object: Shared<T>): ObjectName[] => {
      const reference = controllerOf(object as Shared);
      if (reference?.kind !== owner.kind || splitApiVersion(reference.apiVersion).group !== group) return [];
      return [{ name: reference.name, namespace: owner.namespaced === false ? undefined : object.metadata.namespace }];
    };
    return this.watches(kind, ownerOf, when);
  }

  /** Reconciles what `namesOf` gives for a changed object of this kind, and for its state before. */
  watches<T extends KubeObject>(
    kind: Kind<T>,
    namesOf: (object: Shared<T>) => Iterable<ObjectName>,
    when?: (change: Change<T>) => boolean,
  ): this {
    this.#context.informers.of(kind).onChange((change) => {
      if (when && !when(change)) return;
      for (const object of change.old ? [change.old, change.object] : [change.object]) {
        for (const { name, namespace } of namesOf(object)) this.queue.add({ name, namespace });
      }
    });
    return this;
  }
}
