// A Deployment's ReplicaSets: which one is current, and what is written on them.
import { type Deployment, ReplicaSet } from '../../../api/generated/apps-v1.ts';
import type { Shared } from '../../../api/kind.ts';
import { controllerReference } from '../../../api/owners.ts';
import { compareText } from '../../../base/collections.ts';
import { equal, type Frozen } from '../../../base/json.ts';
import { resolveShare } from '../amounts.ts';
import { hashedName, hashTemplate, withLabels } from '../pod-template.ts';

export type Sets = readonly Shared<ReplicaSet>[];

export interface Rollout {
  readonly deployment: Shared<Deployment>;
  /** The ReplicaSet that has the Deployment's template. */
  readonly current: Shared<ReplicaSet> | undefined;
  /** The oldest first. */
  readonly old: Sets;
}

export const revisionKey = 'deployment.kubernetes.io/revision';
export const desiredKey = 'deployment.kubernetes.io/desired-replicas';
export const maxKey = 'deployment.kubernetes.io/max-replicas';
const historyKey = 'deployment.kubernetes.io/revision-history';
const hashLabel = 'pod-template-hash';
const longestHistory = 2000;
const notInherited = [revisionKey, desiredKey, maxKey, historyKey, 'kubectl.kubernetes.io/last-applied-configuration'];

export const sizeOf = ({ spec }: Shared<ReplicaSet | Deployment>): number => spec.replicas ?? 1;
export const setsOf = ({ old, current }: Rollout): Sets => (current ? [...old, current] : old);
const revisionOf = ({ metadata }: Shared<ReplicaSet>): number => Number(metadata.annotations?.[revisionKey]) || 0;

/** Several revisions may be made within the one second that a timestamp tells apart. */
export function olderFirst(a: Shared<ReplicaSet>, b: Shared<ReplicaSet>): number {
  return compareText(a.metadata.creationTimestamp, b.metadata.creationTimestamp) || revisionOf(a) - revisionOf(b);
}

export function hasTemplateOf({ spec }: Shared<Deployment>, set: Shared<ReplicaSet>): boolean {
  const anyHash = { [hashLabel]: '' };
  return equal(withLabels(spec.template, anyHash), withLabels(set.spec.template, anyHash));
}

export function rolloutOf(deployment: Shared<Deployment>, sets: Sets): Rollout {
  const sorted = sets.toSorted(olderFirst);
  const current = sorted.find((set) => hasTemplateOf(deployment, set));
  return { deployment, current, old: sorted.filter((set) => set !== current) };
}

/** How many pods there may be in all, and how many must be available. */
export function boundsOf(deployment: Shared<Deployment>): { most: number; leastAvailable: number } {
  const wanted = sizeOf(deployment);
  const { type, rollingUpdate } = deployment.spec.strategy ?? {};
  if (type === 'Recreate') return { most: wanted, leastAvailable: wanted };
  const surge = resolveShare(rollingUpdate?.maxSurge, wanted, Math.ceil);
  // With neither, no rollout could take a step.
  const unavailable = resolveShare(rollingUpdate?.maxUnavailable, wanted, Math.floor) || (surge === 0 ? 1 : 0);
  return { most: wanted + surge, leastAvailable: Math.max(0, wanted - unavailable) };
}

/** They record for which size of the Deployment a ReplicaSet was last scaled. */
function sizeAnnotations(deployment: Shared<Deployment>): Record<string, string> {
  return { [desiredKey]: String(sizeOf(deployment)), [maxKey]: String(boundsOf(deployment).most) };
}

export function resized(deployment: Shared<Deployment>, set: Shared<ReplicaSet>, replicas: number): Shared<ReplicaSet> {
  const annotations = { ...set.metadata.annotations, ...sizeAnnotations(deployment) };
  return { ...set, metadata: { ...set.metadata, annotations }, spec: { ...set.spec, replicas } };
}

function inheritedAnnotations({ metadata }: Shared<Deployment>): Record<string, string> {
  return Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([key]) => !notInherited.includes(key)));
}

function nextRevision(old: Sets): number {
  return Math.max(0, ...old.map(revisionOf)) + 1;
}

export function newReplicaSet({ deployment, old }: Rollout, replicas: number): Frozen<ReplicaSet> {
  const { spec, metadata, status } = deployment;
  const hash = hashTemplate(spec.template, status.collisionCount);
  const template = withLabels(spec.template, { [hashLabel]: hash });
  const selector = { ...spec.selector, matchLabels: { ...spec.selector.matchLabels, [hashLabel]: hash } };
  return ReplicaSet.of({
    metadata: {
      name: hashedName(deployment, hash),
      namespace: metadata.namespace,
      labels: template.metadata?.labels,
      annotations: {
        ...inheritedAnnotations(deployment),
        ...sizeAnnotations(deployment),
        [revisionKey]: String(nextRevision(old)),
      },
      ownerReferences: [controllerReference(deployment)],
    },
    spec: { replicas, minReadySeconds: spec.minReadySeconds, selector, template },
  });
}

/** The current ReplicaSet as it should be. One that a rollback has brought back becomes the latest revision. */
export function promoted({ deployment, old }: Rollout, set: Shared<ReplicaSet>): Shared<ReplicaSet> {
  const annotations = { ...set.metadata.annotations, ...inheritedAnnotations(deployment) };
  if (revisionOf(set) < nextRevision(old)) {
    const history = [annotations[historyKey], annotations[revisionKey]].filter(Boolean).join(',');
    const overflow = history.length - longestHistory;
    if (history) annotations[historyKey] = overflow > 0 ? history.slice(history.indexOf(',', overflow) + 1) : history;
    annotations[revisionKey] = String(nextRevision(old));
  }
  const { minReadySeconds } = deployment.spec;
  return { ...set, metadata: { ...set.metadata, annotations }, spec: { ...set.spec, minReadySeconds } };
}

/** The empty ReplicaSets beyond the history limit. */
export function expiredSets({ deployment, old }: Rollout): Sets {
  const alive = old.filter(({ metadata }) => !metadata.deletionTimestamp);
  const excess = Math.max(0, alive.length - (deployment.spec.revisionHistoryLimit ?? Infinity));
  return alive
    .sort((a, b) => revisionOf(a) - revisionOf(b))
    .slice(0, excess)
    .filter(({ metadata, spec, status }) => {
      return spec.replicas === 0 && status.replicas === 0 && status.observedGeneration === metadata.generation;
    });
}
