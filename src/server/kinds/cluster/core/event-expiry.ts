import { Event } from '../../../../api/generated/core-v1.ts';
import { keyOf } from '../../../../api/kind.ts';
import type { Timer } from '../../../../base/clock.ts';
import { onAbort } from '../../../../base/environment.ts';
import type { Server } from '../../../server.ts';

const lifetimeMs = 3_600_000;

/** An Event leaves the store an hour after its last write. That is no request: it passes no admission or finalizer. */
export function expireEvents({ clock, log, objects, pending, signal, store }: Server): void {
  // In the order of their writes, so that the first is due first.
  const deadlines = new Map<string, { dueAt: number; revision: number }>();
  let timer: Timer | undefined;

  function arm(): void {
    const [first] = deadlines.values();
    if (first && !signal.aborted) timer ??= clock.after(first.dueAt - clock.now(), removeDue);
  }

  function removeDue(): void {
    timer = undefined;
    for (const [key, { dueAt, revision }] of deadlines) {
      if (dueAt > clock.now()) break;
      deadlines.delete(key);
      const removal = store.write({ collection: 'events', key, expected: revision, object: undefined });
      void pending.track(
        'expiry of an Event',
        removal.catch((error: unknown) => log.warn('cannot remove an expired Event', { key, error })),
      );
    }
    arm();
  }

  objects.follow(Event, (event, old) => {
    if (old) deadlines.delete(keyOf(old.metadata));
    if (!event) return;
    const revision = Number(event.metadata.resourceVersion);
    deadlines.set(keyOf(event.metadata), { dueAt: clock.now() + lifetimeMs, revision });
    arm();
  });
  onAbort(signal, () => timer?.cancel());
}
