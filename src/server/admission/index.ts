import type { AdmissionPlugin } from '../extension.ts';
import { admissionPolicies } from '../kinds/extensions/policy-admission.ts';
import type { Server } from '../server.ts';
import { mutatingWebhooks } from '../webhooks/mutating.ts';
import { validatingWebhooks } from '../webhooks/validating.ts';
import { certificates } from './certificates.ts';
import { defaultIngressClass, defaultStorageClass } from './default-classes.ts';
import { limitRanger } from './limit-ranger.ts';
import { namespaceLifecycle } from './namespace-lifecycle.ts';
import { nodeRestriction } from './node-restriction.ts';
import { podSecurity } from './pod-security/index.ts';
import { priority } from './priority.ts';
import { resourceQuota } from './resource-quota.ts';
import { runtimeClass } from './runtime-class.ts';
import { serviceAccount } from './service-account.ts';
import { persistentVolumeClaimResize, storageObjectInUseProtection } from './storage.ts';
import { defaultTolerationSeconds, taintNodesByCondition } from './taints.ts';

const builtIn: readonly AdmissionPlugin[] = [
  namespaceLifecycle,
  limitRanger,
  serviceAccount,
  nodeRestriction,
  taintNodesByCondition,
  podSecurity,
  priority,
  defaultTolerationSeconds,
  defaultStorageClass,
  storageObjectInUseProtection,
  persistentVolumeClaimResize,
  runtimeClass,
  certificates,
  defaultIngressClass,
];

/** In Kubernetes' order. All mutate in turn, and later all validate. */
export function admissionChain(server: Server): AdmissionPlugin[] {
  return [...builtIn, mutatingWebhooks(builtIn), admissionPolicies(server), validatingWebhooks, resourceQuota(server)];
}
