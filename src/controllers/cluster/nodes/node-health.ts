// What a node's conditions mean for its taints, and what its silence means for its conditions.
import { findCondition, withCondition } from '../../../api/conditions.ts';
import type { Node, NodeCondition, Taint } from '../../../api/generated/core-v1.ts';
import type { Shared } from '../../../api/kind.ts';
import { timestamp } from '../../../api/time.ts';
import type { Frozen } from '../../../base/json.ts';

const prefix = 'node.kubernetes.io/';
const readinessTaints = [
  { type: 'Ready', status: 'False', key: `${prefix}not-ready` },
  { type: 'Ready', status: 'Unknown', key: `${prefix}unreachable` },
];
const conditionTaints = [
  ...readinessTaints,
  { type: 'MemoryPressure', status: 'True', key: `${prefix}memory-pressure` },
  { type: 'DiskPressure', status: 'True', key: `${prefix}disk-pressure` },
  { type: 'PIDPressure', status: 'True', key: `${prefix}pid-pressure` },
  { type: 'NetworkUnavailable', status: 'True', key: `${prefix}network-unavailable` },
];

/** Others' taints stay. Without `mayEvict`, none of ours has the effect NoExecute. */
export function taintsFor({ spec, status }: Shared<Node>, mayEvict: boolean, now: number): Frozen<Taint>[] {
  const holds = (rule: { type: string; status: string }): boolean =>
    findCondition(status.conditions, rule.type)?.status === rule.status;
  const ours = [
    { key: `${prefix}unschedulable`, effect: 'NoSchedule' as const, wanted: Boolean(spec.unschedulable) },
    ...conditionTaints.map((rule) => ({ key: rule.key, effect: 'NoSchedule' as const, wanted: holds(rule) })),
    ...readinessTaints.map((rule) => ({
      key: rule.key,
      effect: 'NoExecute' as const,
      wanted: mayEvict && holds(rule),
    })),
  ];
  const isSame = (a: Frozen<Taint>, b: Frozen<Taint>): boolean => a.key === b.key && a.effect === b.effect;
  const kept = (spec.taints ?? []).filter((taint) => ours.find((own) => isSame(own, taint))?.wanted ?? true);
  const added = ours.filter((own) => own.wanted && !kept.some((taint) => isSame(own, taint)));
  return [...kept, ...added.map(({ key, effect }) => ({ key, effect, timeAdded: timestamp(now) }))];
}

export function conditionsOfSilentNode(
  { metadata, status }: Shared<Node>,
  now: number,
): readonly Frozen<NodeCondition>[] {
  return ['Ready', 'MemoryPressure', 'DiskPressure', 'PIDPressure'].reduce((conditions, type) => {
    const old = findCondition(conditions, type);
    if (old?.status === 'Unknown') return conditions;
    const account = old
      ? { reason: 'NodeStatusUnknown', message: 'Kubelet stopped posting node status.' }
      : { reason: 'NodeStatusNeverUpdated', message: 'Kubelet never posted node status.' };
    const lastHeartbeatTime = old ? old.lastHeartbeatTime : metadata.creationTimestamp;
    return withCondition(conditions, { type, status: 'Unknown', lastHeartbeatTime, ...account }, now);
  }, status.conditions ?? []);
}

/** The deprecated twins of the labels for operating system and architecture follow them. */
export function labelsFor({ metadata }: Shared<Node>): Readonly<Record<string, string>> | undefined {
  return ['kubernetes.io/os', 'kubernetes.io/arch'].reduce((labels, key) => {
    const value = labels?.[key];
    return value === undefined ? labels : { ...labels, [`beta.${key}`]: value };
  }, metadata.labels);
}
