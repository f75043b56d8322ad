import type { Labels } from '../api/selectors.ts';

/** `cloud/region`, for a node whose labels tell both. */
export function cloudRegionOf(labels: Labels = {}): string | undefined {
  const cloud = cloudOf(labels);
  const region = labels['topology.kubernetes.io/region'] ?? labels['failure-domain.beta.kubernetes.io/region'];
  return cloud && region ? `${cloud}/${region}` : undefined;
}

function cloudOf(labels: Labels): string | undefined {
  if ('cloud.google.com/gke-nodepool' in labels && 'cloud.google.com/gke-os-distribution' in labels) return 'gce';
  if (labels.manufacturer === 'amazon_ec2' || 'eks.amazonaws.com/nodegroup' in labels) return 'ec2';
  return 'kubernetes.azure.com/cluster' in labels ? 'azure' : undefined;
}
