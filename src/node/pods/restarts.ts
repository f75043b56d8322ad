// Whether and when a container runs again.
import type { ContainerRecord } from '../driver.ts';
import { type Cause, type ContainerSlot, type Failure, isInit, type PodState } from './state.ts';

const firstBackOffMs = 10_000;
const longestBackOffMs = 300_000;
/** A run this long clears the count of crashes. */
const stableRunMs = 600_000;

/** How long a failure shows under its own reason, before the status says that the container is backing off. */
export const failureShownMs = 3000;

export function nextFailure(
  last: Failure | undefined,
  { reason, message }: Cause,
  now: number,
  { firstMs = firstBackOffMs, longestMs = longestBackOffMs } = {},
): Failure {
  const count = last?.reason === reason ? last.count + 1 : 1;
  return { reason, message, count, at: now, retryAt: now + Math.min(longestMs, firstMs * 2 ** (count - 1)) };
}

export function imageChanged({ current, spec }: ContainerSlot): boolean {
  return current?.notes.image !== undefined && current.notes.image !== spec.image;
}

/** How many restarts in a row led to the run that has ended. A new image gets a new count. */
export function restartsInARow(slot: ContainerSlot): number {
  const { current } = slot;
  if (!current?.exit || imageChanged(slot) || ranStably(current, current.exit.finishedAt)) return 0;
  return Number(current.notes.restarts ?? 0);
}

function ranStably({ startedAt }: ContainerRecord, finishedAt: number): boolean {
  return startedAt > 0 && finishedAt - startedAt >= stableRunMs;
}

/** The first restart is immediate. */
export function crashBackOffMs(slot: ContainerSlot): number {
  const restarts = restartsInARow(slot);
  return restarts === 0 ? 0 : Math.min(longestBackOffMs, firstBackOffMs * 2 ** (restarts - 1));
}

export function restartDueAt(slot: ContainerSlot): number {
  const backOffMs = crashBackOffMs(slot);
  return backOffMs && (slot.current?.exit?.finishedAt ?? 0) + backOffMs;
}

/** For a container that has ended, in a pod that goes on. */
export function restartsAfterExit({ pod }: PodState, { role, current, replaced }: ContainerSlot): boolean {
  if (!current?.exit || role === 'ephemeral') return false;
  if (replaced || role === 'sidecar') return true;
  const { restartPolicy = 'Always' } = pod.spec;
  return current.exit.code === 0 ? restartPolicy === 'Always' && role === 'app' : restartPolicy !== 'Never';
}

/** The init container that the rest of the pod waits for. A sidecar that restarts later holds nothing up. */
export function awaitedInit({ slots }: PodState): ContainerSlot | undefined {
  const furthest = slots.findLastIndex(({ role, inSandbox }) => inSandbox && role !== 'ephemeral');
  return slots.find((slot, index) => {
    if (!isInit(slot) || index < furthest) return false;
    return slot.role === 'sidecar' ? !slot.started : !(slot.inSandbox && slot.current?.exit?.code === 0);
  });
}

/** An init container has failed for good, or all of the pod's own containers have ended for good. */
export function hasRunItsCourse(state: PodState): boolean {
  const isOver = (slot: ContainerSlot): boolean => !!slot.current?.exit && !restartsAfterExit(state, slot);
  return (
    state.slots.some((slot) => slot.role === 'init' && isOver(slot) && slot.current?.exit?.code !== 0) ||
    state.slots.every((slot) => slot.role !== 'app' || isOver(slot))
  );
}
