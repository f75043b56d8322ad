import { DaemonSet, Deployment, ReplicaSet, StatefulSet } from '../../api/generated/apps-v1.ts';
import { CronJob, Job } from '../../api/generated/batch-v1.ts';
import { Pod } from '../../api/generated/core-v1.ts';
import { keyOf, type KubeObject, type Shared } from '../../api/kind.ts';
import { controllerOf } from '../../api/owners.ts';
import { compareText, groupBy } from '../../base/collections.ts';
import { tileOf } from './health.ts';
import type { Look } from './observer.ts';
import type { Family, Tile } from './shapes.ts';

export const workloadKinds = [Deployment, ReplicaSet, StatefulSet, DaemonSet, CronJob, Job, Pod];

const byName = (a: Tile, b: Tile): number => compareText(keyOf(a), keyOf(b));

export function picture({ follow, query }: Look): Family[] {
  const namespace = query.get('namespace');
  const objects = workloadKinds
    .flatMap((kind) => follow<KubeObject>(kind))
    .filter(({ metadata }) => !namespace || metadata.namespace === namespace);
  const byUid = new Map(objects.map((object) => [object.metadata.uid, object]));
  const rootOf = (object: Shared): Shared => {
    // A set, since nothing stops users from making owners go in a circle.
    const line = new Set([object]);
    for (const member of line) line.add(byUid.get(controllerOf(member)?.uid ?? '') ?? member);
    return [...line].at(-1) ?? object;
  };
  const families = [...groupBy(objects, rootOf)].map(([root, members]): Family => {
    const [own, pods] = [tileOf(root), members.filter(({ kind }) => kind === Pod.kind).map(tileOf)];
    const worst = own.health === 'waiting' ? pods.find(({ health }) => health === 'bad') : undefined;
    return { ...own, ...(worst && { health: worst.health, note: worst.note }), pods: pods.sort(byName) };
  });
  return families.sort(byName);
}
