import type { Pod } from '../../api/generated/core-v1.ts';
import type { Shared } from '../../api/kind.ts';
import { messageOf } from '../../base/errors.ts';
import type { Frozen } from '../../base/json.ts';
import type { Client } from '../../client/client.ts';
import type { EventRecorder } from '../../reconcile/event-recorder.ts';
import { deleteExactly, inBatches, isNamespaceClosed, unlessNamespaceClosed } from '../writes.ts';
import type { Pods } from './pod-state.ts';

/** The most pods that one reconcile creates, so that a large workload notices a change of mind on the way. */
export const creationsPerReconcile = 1000;

/** Creates and deletes a workload's pods, and says so in its Events. */
export class PodWriter {
  readonly #client: Client;
  readonly #events: EventRecorder;

  constructor(client: Client, events: EventRecorder) {
    this.#client = client;
    this.#events = events;
  }

  async create(owner: Shared, pods: readonly Frozen<Pod>[]): Promise<void> {
    await inBatches(pods, async (pod) => {
      try {
        const { metadata } = await this.#client.create(pod);
        this.#events.normal(owner, 'SuccessfulCreate', `Created pod: ${metadata.name}`);
      } catch (error) {
        if (!isNamespaceClosed(error))
          this.#events.warning(owner, 'FailedCreate', `Error creating: ${messageOf(error)}`);
        throw error;
      }
    }).catch(unlessNamespaceClosed);
  }

  async delete(owner: Shared, pods: Pods): Promise<void> {
    await inBatches(pods, async (pod) => {
      try {
        if (!(await deleteExactly(this.#client, pod))) return;
        this.#events.normal(owner, 'SuccessfulDelete', `Deleted pod: ${pod.metadata.name}`);
      } catch (error) {
        this.#events.warning(owner, 'FailedDelete', `Error deleting: ${messageOf(error)}`);
        throw error;
      }
    });
  }
}

/** The error of a write, if it had one, for a reconciler that writes its status before it fails. */
export function failureOf(write: Promise<unknown>): Promise<{ error: unknown } | undefined> {
  return write.then(
    () => undefined,
    (error: unknown) => ({ error }),
  );
}
