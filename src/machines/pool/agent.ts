// The pool agent is to machines and volumes what the node agent is to pods. It reaches the cluster only by its Client.
import { Secret } from '../../api/generated/core-v1.ts';
import type { ControllerContext } from '../../reconcile/context.ts';
import { EventRecorder } from '../../reconcile/event-recorder.ts';
import type { Reply, Request } from '../../server/exchange.ts';
import { Machine } from '../api/compute.ts';
import { Volume } from '../api/storage.ts';
import { Attempts } from './attempts.ts';
import { runMachines } from './machines.ts';
import type { PoolOptions } from './pool-objects.ts';
import type { Provider } from './provider.ts';
import { keepPoolRegistered } from './registration.ts';
import { SecretWatches } from './secrets.ts';
import { runVolumes } from './volumes.ts';
import type { Lookup } from './wanted.ts';

export interface PoolContext extends ControllerContext, PoolOptions {
  readonly events: EventRecorder;
  readonly attempts: Attempts;
  readonly secrets: SecretWatches;
  readonly find: Lookup;
  provider(): Promise<Provider>;
}

export interface RunningPool {
  /** Answers a path below `consolePathPrefix`. The caller has made sure that the API server asks. */
  serve(request: Request, path?: string): Promise<Reply>;
  /** Stops the machines. Call it after the context's signal has aborted. */
  stop(): Promise<void>;
}

export function startPool(context: ControllerContext, options: PoolOptions): RunningPool {
  const { informers, signal } = context;
  const events = new EventRecorder(context, { component: 'machinepoollet', host: options.name });
  const [attempts, secrets] = [new Attempts(events, signal), new SecretWatches(context)];
  let starting: Promise<Provider> | undefined;
  const onChange = (id?: string): void => lookAgain.forEach((wake) => wake(id));
  const pool: PoolContext = {
    ...context,
    ...options,
    events,
    attempts,
    secrets,
    find: (kind, name) => (kind.kind === Secret.kind ? (secrets.get(name) as never) : informers.of(kind).get(name)),
    async provider() {
      signal.throwIfAborted();
      starting ??= options.backend.start({ ...context, onChange });
      return starting.catch((error: unknown) => {
        starting = undefined;
        throw error;
      });
    },
  };
  for (const informer of [informers.of(Machine), informers.of(Volume)]) {
    informer.onChange(({ type, object }) => {
      if (type !== 'deleted' && !object.metadata.deletionTimestamp) return;
      attempts.abandon(object);
      secrets.release(object);
    });
  }
  const lookAgain = [runMachines(pool), runVolumes(pool)];
  keepPoolRegistered(context, options);
  return {
    serve: async (request, path = request.path) => (await import('./console.ts')).serveConsole(pool, request, path),
    stop: async () => (await starting)?.close(),
  };
}
