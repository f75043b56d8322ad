// Helm's order of kinds, so that what others need is there first and goes last.
import { compareText, groupBy } from '../../base/collections.ts';
import type { Resource } from '../resource.ts';

const installOrder = `
  PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget ServiceAccount Secret ConfigMap
  StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleBinding Role
  RoleBinding Service DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job
  CronJob IngressClass Ingress APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration`
  .trim()
  .split(/\s+/);

// Traffic stops before the pods behind it do.
const deletionOrder = installOrder
  .filter((kind) => kind !== 'Service')
  .reverse()
  .flatMap((kind) => (kind === 'IngressClass' ? [kind, 'Service'] : [kind]));

/** The resources of one kind make a batch, in the order given. Kinds that Helm does not list come last. */
export function batchesOf(resources: readonly Resource[], purpose: 'install' | 'delete'): Resource[][] {
  const order = purpose === 'install' ? installOrder : deletionOrder;
  const rankOf = (kind: string): number => (order.includes(kind) ? order.indexOf(kind) : order.length);
  return [...groupBy(resources, ({ kind }) => kind)]
    .sort(([a], [b]) => rankOf(a) - rankOf(b) || compareText(a, b))
    .map(([, batch]) => batch);
}
