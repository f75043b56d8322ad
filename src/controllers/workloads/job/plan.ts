import { isConditionTrue } from '../../../api/conditions.ts';
import type { Job, JobStatus } from '../../../api/generated/batch-v1.ts';
import type { Pod } from '../../../api/generated/core-v1.ts';
import type { Shared } from '../../../api/kind.ts';
import { isPodReady } from '../../../api/pods.ts';
import { timestamp } from '../../../api/time.ts';
import { groupBy } from '../../../base/collections.ts';
import type { Frozen } from '../../../base/json.ts';
import { countOf } from '../amounts.ts';
import { leastUsefulFirst, type Pods } from '../pod-state.ts';
import { creationsPerReconcile } from '../pod-writer.ts';
import { extendStreak, retryAt, type Streak, streakEndsAt } from './backoff.ts';
import { deadlineOf, fateOf, finalCondition, jobConditions } from './outcome.ts';
import {
  endedAt,
  failuresThrough,
  indexedPod,
  indexOf,
  isIndexed,
  isTracked,
  jobPod,
  waitsForTermination,
} from './pods.ts';
import { counters, releasable, type Tally, tallyOf } from './tally.ts';

/** In the order in which it is carried out. */
export interface Plan {
  /** Pods that lose their finalizer and are deleted, so that they count for nothing. */
  readonly dismiss: Pods;
  readonly create: readonly Frozen<Pod>[];
  readonly status: Frozen<JobStatus>;
  /** Pods that are deleted because the Job's fate is sealed. */
  readonly stop: Pods;
  /** Pods that lose their finalizer because the status has them. */
  readonly release: Pods;
  readonly streak: Streak;
  /** When time alone may change the plan. */
  readonly wakeAt: readonly number[];
}

export function planJob(job: Shared<Job>, pods: Pods, streakBefore: Streak, now: number): Plan {
  const { metadata, spec, status } = job;
  const tally = tallyOf(job, pods);
  const streak = extendStreak(streakBefore, tally.newlySucceeded, tally.newlyFailed);
  const starts = !spec.suspend && (!status.startTime || isConditionTrue(status.conditions, 'Suspended'));
  const startTime = starts ? timestamp(now) : status.startTime;
  const fate = fateOf(job, tally, deadlineOf(job, startTime) <= now);
  const isClosing = fate !== undefined || metadata.deletionTimestamp !== undefined;

  const stop = fate ? tally.active : [];
  const dismiss = isClosing ? [] : surplus(job, tally);
  const { create, wakeAt } =
    isClosing || dismiss.length > 0 ? { create: [], wakeAt: [] } : shortfall(job, tally, streak, now);
  const release = releasable(job, pods, tally, isClosing);
  const leaving = new Set([...stop, ...dismiss]);
  const staying = tally.active.filter((pod) => !leaving.has(pod));
  const terminating = tally.terminating.length + leaving.size;
  const conditions = jobConditions(job, fate, terminating === 0 && !pods.some(isTracked), now);
  const next: Frozen<JobStatus> = {
    ...counters(job, pods, tally, release, fate?.type === 'FailureTarget'),
    conditions,
    startTime,
    completionTime: finalCondition({ status: { conditions } })?.type === 'Complete' ? timestamp(now) : undefined,
    active: staying.length,
    ready: countOf(staying, isPodReady),
    terminating,
  };
  return { dismiss, create, status: next, stop, release, streak, wakeAt: [...wakeAt, deadlineOf(job, startTime)] };
}

function wantedActive(
  { spec: { suspend, parallelism = 1, completions } }: Shared<Job>,
  { succeeded, active }: Tally,
): number {
  if (suspend) return 0;
  // Without completions, the first success means that the work is shared out, and the others run to their end.
  if (completions === undefined) return succeeded > 0 ? active.length : parallelism;
  return Math.max(0, Math.min(parallelism, completions - succeeded));
}

function surplus(job: Shared<Job>, tally: Tally): Pods {
  const byIndex = groupBy(isIndexed(job) ? tally.active : [], (pod) => indexOf(job, pod));
  const misfits = [...byIndex].flatMap(([index, pods]) => {
    if (index === undefined) return pods;
    return pods.length > 1 ? leastUsefulFirst(pods).slice(0, -1) : [];
  });
  if (misfits.length > 0) return misfits;
  const excess = tally.active.length - wantedActive(job, tally);
  return excess > 0 ? leastUsefulFirst(tally.active).slice(0, excess) : [];
}

function shortfall(job: Shared<Job>, tally: Tally, streak: Streak, now: number): Pick<Plan, 'create' | 'wakeAt'> {
  const occupying = waitsForTermination(job) ? [...tally.active, ...tally.terminating] : tally.active;
  const missing = Math.min(creationsPerReconcile, wantedActive(job, tally) - occupying.length);
  const pausedUntil = job.spec.backoffLimitPerIndex === undefined ? streakEndsAt(streak) : 0;
  if (missing <= 0 || pausedUntil > now) return { create: [], wakeAt: [pausedUntil] };
  if (!isIndexed(job)) return { create: Array.from({ length: missing }, () => jobPod(job)), wakeAt: [] };

  const taken = tally.completedIndexes
    .union(tally.failedIndexes)
    .with(occupying.flatMap((pod) => indexOf(job, pod) ?? []));
  const create: Frozen<Pod>[] = [];
  const wakeAt: number[] = [];
  for (const index of taken.gaps(job.spec.completions ?? 0)) {
    const failed = tally.awaitingRetry.get(index);
    const failures = failuresThrough(job, failed);
    const dueAt = failed ? retryAt(failures.counted + failures.ignored, endedAt(failed)) : 0;
    if (dueAt > now) wakeAt.push(dueAt);
    else create.push(indexedPod(job, index, failures));
    // An index that is backing off keeps its place.
    if (create.length + wakeAt.length === missing) break;
  }
  return { create, wakeAt };
}
