// The next step of a Deployment, from its ReplicaSets as they are.
import type { ReplicaSet } from '../../../api/generated/apps-v1.ts';
import type { Shared } from '../../../api/kind.ts';
import { sumOf } from '../amounts.ts';
import { boundsOf, desiredKey, maxKey, olderFirst, type Rollout, type Sets, setsOf, sizeOf } from './revisions.ts';

export interface Resize {
  readonly set: Shared<ReplicaSet>;
  readonly to: number;
}

export type Step =
  /** Follows the wanted number of pods, and leaves the rollout where it is. */
  | { readonly is: 'scaling'; readonly resizes: readonly Resize[] }
  | { readonly is: 'rolling'; readonly resizes: readonly Resize[] }
  | { readonly is: 'creating'; readonly replicas: number };

const isActive = (set: Shared<ReplicaSet>): boolean => sizeOf(set) > 0;
// A status may still count pods that a resize has just given up.
const availableIn = (set: Shared<ReplicaSet>): number => Math.min(sizeOf(set), set.status.availableReplicas ?? 0);
const emptied = (sets: Sets): Resize[] => sets.filter(isActive).map((set) => ({ set, to: 0 }));

export function nextStep(rollout: Rollout, hasRunningPods: (set: Shared<ReplicaSet>) => boolean): Step {
  const { deployment } = rollout;
  if (deployment.metadata.deletionTimestamp) return { is: 'scaling', resizes: [] };
  if (deployment.spec.paused || wasRescaled(rollout)) return { is: 'scaling', resizes: scale(rollout) };
  return deployment.spec.strategy?.type === 'Recreate' ? recreate(rollout, hasRunningPods) : rollingUpdate(rollout);
}

function wasRescaled(rollout: Rollout): boolean {
  const wanted = String(sizeOf(rollout.deployment));
  return setsOf(rollout).some((set) => isActive(set) && (set.metadata.annotations?.[desiredKey] ?? wanted) !== wanted);
}

function scale(rollout: Rollout): Resize[] {
  const { deployment, current, old } = rollout;
  const wanted = sizeOf(deployment);
  const active = setsOf(rollout).filter(isActive);
  if (active.length <= 1) {
    const set = active[0] ?? setsOf(rollout).at(-1);
    return set ? [{ set, to: wanted }] : [];
  }
  if (current && sizeOf(current) === wanted && availableIn(current) === wanted) {
    return [...emptied(old), { set: current, to: wanted }];
  }
  return scaleInProportion(active, wanted === 0 ? 0 : boundsOf(deployment).most);
}

/** Each set keeps its share of the pods. What rounding leaves over goes to the largest. */
function scaleInProportion(active: Sets, total: number): Resize[] {
  const before = sumOf(active, sizeOf);
  const direction = Math.sign(total - before);
  let left = total - before;
  const resizes = active
    .toSorted((a, b) => sizeOf(b) - sizeOf(a) || -direction * olderFirst(a, b))
    .map((set) => {
      const formerTotal = Number(set.metadata.annotations?.[maxKey]) || before;
      const share = Math.round((sizeOf(set) * total) / formerTotal) - sizeOf(set);
      const change = left === 0 ? 0 : direction > 0 ? Math.min(share, left) : Math.max(share, left);
      left -= change;
      return { set, to: sizeOf(set) + change };
    });
  return resizes.map(({ set, to }, rank) => ({ set, to: rank === 0 ? Math.max(0, to + left) : to }));
}

function recreate({ deployment, current, old }: Rollout, hasRunningPods: (set: Shared<ReplicaSet>) => boolean): Step {
  const wanted = sizeOf(deployment);
  // Until a set has seen its new size, it may still be creating pods.
  const isBusy = (set: Shared<ReplicaSet>): boolean =>
    isActive(set) ||
    set.status.replicas > 0 ||
    set.status.observedGeneration !== set.metadata.generation ||
    hasRunningPods(set);
  if (old.some(isBusy)) return { is: 'rolling', resizes: emptied(old) };
  if (!current) return { is: 'creating', replicas: wanted };
  return { is: 'rolling', resizes: sizeOf(current) === wanted ? [] : [{ set: current, to: wanted }] };
}

function rollingUpdate(rollout: Rollout): Step {
  const { deployment, current } = rollout;
  const room = Math.max(0, boundsOf(deployment).most - sumOf(setsOf(rollout), sizeOf));
  const to = Math.min(sizeOf(deployment), (current ? sizeOf(current) : 0) + room);
  if (!current) return { is: 'creating', replicas: to };
  return { is: 'rolling', resizes: to === sizeOf(current) ? shrinkOld(rollout, current) : [{ set: current, to }] };
}

/** Gives up old pods that are not available anyway, and then as many others as availability allows. */
function shrinkOld({ deployment, old }: Rollout, current: Shared<ReplicaSet>): Resize[] {
  const needed = boundsOf(deployment).leastAvailable - availableIn(current);
  let unavailableToSpare = Math.max(0, sumOf(old, sizeOf) - needed);
  let availableToSpare = Math.max(0, sumOf(old, availableIn) - needed);
  return old.flatMap((set) => {
    const unavailable = Math.min(unavailableToSpare, sizeOf(set) - availableIn(set));
    const available = Math.min(availableToSpare, availableIn(set));
    unavailableToSpare -= unavailable;
    availableToSpare -= available;
    return unavailable + available > 0 ? [{ set, to: sizeOf(set) - unavailable - available }] : [];
  });
}
