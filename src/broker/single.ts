// Operators and controllers are alike: a StatefulSet of one pod, with one claim.
import { StatefulSet } from '../api/generated/apps-v1.ts';
import type { PodSpec } from '../api/generated/core-v1.ts';
import { StorageClass } from '../api/generated/storage-v1.ts';
import type { KubeObject } from '../api/kind.ts';
import type { Model } from './model.ts';
import type { ResourceTags } from './names.ts';
import { claimTemplatesFor, planStorage, type StorageRequest } from './storage.ts';

interface Single {
  readonly name: string;
  /** The owner in `storage` is added to them, and is the selector. */
  readonly labels?: ResourceTags;
  readonly pod: PodSpec;
  readonly storage: Omit<StorageRequest, 'model' | 'role'>;
}

/** The StatefulSet, after the storage class that must be made for it, if any. */
export async function planSingle(model: Model, { name, labels: tags, pod, storage }: Single): Promise<KubeObject[]> {
  const [classes, existing] = await Promise.all([model.list(StorageClass), model.find(StatefulSet, name)]);
  const { claim, newClass } = planStorage({ ...storage, model: model.name, role: 'operator' }, classes);
  const labels = { ...tags, ...storage.owner };
  const statefulSet = StatefulSet.of({
    metadata: { name, labels },
    spec: {
      replicas: 1,
      podManagementPolicy: 'Parallel',
      selector: { matchLabels: storage.owner },
      template: { metadata: { labels }, spec: pod },
      volumeClaimTemplates: claimTemplatesFor([claim], existing, model.warn),
    },
  });
  return newClass ? [newClass, statefulSet] : [statefulSet];
}
