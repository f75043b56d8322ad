import { claimKeysOf, claimNameOf } from '../../../api/claims.ts';
import { Pod } from '../../../api/generated/core-v1.ts';
import { keyOf, type ObjectName, type Shared } from '../../../api/kind.ts';
import type { Informers } from '../../../reconcile/informers.ts';

export function usersOf(informers: Informers, claim: ObjectName): Shared<Pod>[] {
  return informers.of(Pod).index('claim', claimKeysOf).get(keyOf(claim));
}

export function claimsOf(pod: Shared<Pod>): ObjectName[] {
  return (pod.spec.volumes ?? []).flatMap((volume) => {
    const name = claimNameOf(pod, volume);
    return name ? [{ namespace: pod.metadata.namespace, name }] : [];
  });
}
