import { realClock } from '../../base/clock.ts';
import { delay } from '../../base/delay.ts';
import type { Environment } from '../../base/environment.ts';

const largeWorkload = 500;
const podsPerMs = 25;

/**
 * Ends a reconcile that has looked at each of a workload's pods. Holding it open in proportion to their number lets
 * changes gather meanwhile, so that the looking takes a fixed share of the time instead of growing as a square.
 */
export async function gatherChanges({ signal }: Environment, pods: number): Promise<void> {
  if (pods >= largeWorkload) await delay(realClock, pods / podsPerMs, signal);
}
