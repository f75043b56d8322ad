import type { PodSpec, PodTemplateSpec } from '../../../../api/generated/core-v1.ts';
import { dnsSubdomain, labelKey } from '../../../../api/names.ts';
import type { At, FieldPath } from '../../../validation/field-path.ts';
import { validateAnnotations, validateLabels } from '../../../validation/metadata.ts';
import { forbidFields, maxInt32, noteUnique, requireOneOf, requireUniqueLabel, setFields } from '../checks.ts';
import { validateAffinity, validateTopologySpread } from './affinity.ts';
import { validatePodAnnotations, validateProfilesAgree } from './annotations.ts';
import { validateContainers } from './containers.ts';
import { validateNetwork } from './network.ts';
import { validateTolerations } from './node-selection.ts';
import { validateOperatingSystem } from './operating-system.ts';
import { validatePodResources, validateRequirements } from './resources.ts';
import { validatePodSecurity } from './security.ts';
import { validateVolumes } from './volumes.ts';

function validateResourceClaims({ resourceClaims }: PodSpec, at: FieldPath): void {
  const names = new Set<string>();
  at.each(resourceClaims, (claim, at) => {
    requireUniqueLabel(claim.name, names, at.name);
    const sources = setFields(claim, ['resourceClaimName', 'resourceClaimTemplateName']);
    if (sources.length !== 1)
      at.invalid(claim, 'must specify exactly one of: `resourceClaimName`, `resourceClaimTemplateName`');
    for (const field of sources) at[field].follows(claim[field], dnsSubdomain);
  });
}

function validateScheduling(spec: PodSpec, at: At<PodSpec>): void {
  validateLabels(spec.nodeSelector, at.nodeSelector);
  validateAffinity(spec.affinity, at.affinity);
  validateTopologySpread(spec.topologySpreadConstraints, at.topologySpreadConstraints);
  validateTolerations(spec.tolerations, at.tolerations);
  const gates = new Set<string>();
  at.schedulingGates.each(spec.schedulingGates, ({ name }, at) => {
    at.follows(name, labelKey);
    noteUnique(name, gates, at);
  });
  if (spec.preemptionPolicy !== undefined)
    requireOneOf(spec.preemptionPolicy, ['PreemptLowerPriority', 'Never'], at.preemptionPolicy);
}

/** A template has no `podName`. */
export function validatePodSpec(spec: PodSpec, podName: string | undefined, at: At<PodSpec>): void {
  validateContainers(spec, validateVolumes(spec.volumes, podName, at.volumes), at);
  validateResourceClaims(spec, at.resourceClaims);
  validatePodResources(spec, at.resources);
  at.restartPolicy.oneOf(spec.restartPolicy, ['Always', 'OnFailure', 'Never']);
  validateNetwork(spec, at);
  validatePodSecurity(spec, at.securityContext);
  validateScheduling(spec, at);
  at.readinessGates.each(spec.readinessGates, ({ conditionType }, at) =>
    at.conditionType.follows(conditionType, labelKey),
  );
  for (const field of ['serviceAccountName', 'nodeName', 'priorityClassName', 'runtimeClassName'] as const) {
    at[field].follows(spec[field], dnsSubdomain);
  }
  at.activeDeadlineSeconds.between(spec.activeDeadlineSeconds, 1, maxInt32);
  if (spec.overhead) validateRequirements({ limits: spec.overhead }, at.child<PodSpec['resources']>('overhead'));
  if (spec.hostUsers === false) {
    if (spec.hostNetwork) at.hostNetwork.forbidden('when `hostUsers` is false');
    if (spec.hostPID) at.child('HostPID').forbidden('when `hostUsers` is false');
    if (spec.hostIPC) at.child('HostIPC').forbidden('when `hostUsers` is false');
  }
  validateOperatingSystem(spec, at);
}

export function validatePodTemplate({ metadata = {}, spec }: PodTemplateSpec, at: At<PodTemplateSpec>): void {
  // Kubernetes leaves `metadata` out of these paths.
  validateLabels(metadata.labels, at.child('labels'));
  validateAnnotations(metadata.annotations, at.child('annotations'));
  validatePodAnnotations(metadata.annotations, spec, at.child('annotations'));
  validatePodSpec(spec, undefined, at.spec);
  validateProfilesAgree(metadata.annotations, spec, at.spec);
  forbidFields(spec, ['ephemeralContainers'], 'ephemeral containers not allowed in pod template', at.spec);
}
