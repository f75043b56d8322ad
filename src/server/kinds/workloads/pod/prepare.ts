// What the server adds to a pod when it is created.
import type { AppArmorProfile, Pod } from '../../../../api/generated/core-v1.ts';
import type { Complete } from '../../../../api/kind.ts';
import { qosClassOf } from '../../../../api/pods.ts';
import type { Labels } from '../../../../api/selectors.ts';
import { timestamp } from '../../../../api/time.ts';
import { equal, getOwn } from '../../../../base/json.ts';
import { collectCauses } from '../../../validation/field-path.ts';
import { hard, type PeerSelector, soft } from '../pod-spec/affinity.ts';
import { appArmorPrefix, profileOf } from '../pod-spec/annotations.ts';
import { containersOf } from '../pod-spec/containers-of.ts';
import { dropGatedFields, mirrorServiceAccount } from '../pod-spec/defaults.ts';
import { validateAppArmor } from '../pod-spec/security.ts';

function mergeLabelKeys(
  { labelSelector, matchLabelKeys, mismatchLabelKeys }: PeerSelector,
  labels: Labels | undefined,
): void {
  if (!labelSelector) return;
  for (const [operator, keys = []] of [
    ['In', matchLabelKeys],
    ['NotIn', mismatchLabelKeys],
  ] as const) {
    for (const key of keys) {
      const value = getOwn(labels, key);
      if (value !== undefined) (labelSelector.matchExpressions ??= []).push({ key, operator, values: [value] });
    }
  }
}

function peerSelectorsOf({ spec }: Complete<Pod>): PeerSelector[] {
  const terms = [spec.affinity?.podAffinity, spec.affinity?.podAntiAffinity].flatMap((side) => [
    ...(side?.[hard] ?? []),
    ...(side?.[soft]?.map(({ podAffinityTerm }) => podAffinityTerm) ?? []),
  ]);
  return [...terms, ...(spec.topologySpreadConstraints ?? [])];
}

function copyAppArmorAnnotations({ metadata: { annotations }, spec }: Complete<Pod>): void {
  if (!annotations || spec.os?.name === 'windows') return;
  for (const container of containersOf(spec)) {
    const profile = profileOf(annotations[appArmorPrefix + container.name]);
    if (!profile || equal(profile, spec.securityContext?.appArmorProfile)) continue;
    const isValid = collectCauses<AppArmorProfile>((at) => validateAppArmor(profile, at)).length === 0;
    if (isValid) (container.securityContext ??= {}).appArmorProfile ??= profile;
  }
}

export function preparePod(pod: Complete<Pod>, now: number): void {
  dropGatedFields(pod.spec);
  mirrorServiceAccount(pod.spec);
  for (const selector of peerSelectorsOf(pod)) mergeLabelKeys(selector, pod.metadata.labels);
  copyAppArmorAnnotations(pod);
  pod.status = { phase: 'Pending', qosClass: qosClassOf(pod.spec) };
  if (!pod.spec.schedulingGates) return;
  pod.status.conditions = [
    {
      type: 'PodScheduled',
      status: 'False',
      lastTransitionTime: timestamp(now),
      reason: 'SchedulingGated',
      message: 'Scheduling is blocked due to non-empty scheduling gates',
    },
  ];
}
