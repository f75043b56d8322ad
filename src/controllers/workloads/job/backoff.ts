import type { Pods } from '../pod-state.ts';
import { endedAt } from './pods.ts';

/** The failures since a Job's last success. They are remembered, because their pods may be gone. */
export interface Streak {
  readonly lastSuccessAt: number;
  /** When each pod failed, by uid. */
  readonly failures: ReadonlyMap<string, number>;
}

const firstDelayMs = 10_000;
const longestDelayMs = 600_000;
// With this many the delay is at its longest.
const rememberedFailures = 8;

export const noStreak: Streak = { lastSuccessAt: 0, failures: new Map() };

export function retryAt(failures: number, lastFailureAt: number): number {
  return failures === 0 ? 0 : lastFailureAt + Math.min(longestDelayMs, firstDelayMs * 2 ** (failures - 1));
}

export function extendStreak(streak: Streak, succeeded: Pods, failed: Pods): Streak {
  const lastSuccessAt = succeeded.reduce((latest, pod) => Math.max(latest, endedAt(pod)), streak.lastSuccessAt);
  const failures = [...failed.map((pod) => [pod.metadata.uid, endedAt(pod)] as const), ...streak.failures];
  const sinceSuccess = failures.filter(([, at]) => at > lastSuccessAt).sort(([, a], [, b]) => a - b);
  return { lastSuccessAt, failures: new Map([...new Map(sinceSuccess)].slice(-rememberedFailures)) };
}

export function streakEndsAt({ failures }: Streak): number {
  return retryAt(failures.size, Math.max(...failures.values()));
}
