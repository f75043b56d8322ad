import type { ControllerTable } from '../built-in.ts';
import { runAutoscalers } from './autoscaler/autoscaler.ts';
import { runDisruptionBudgets } from './disruption-budgets.ts';
import { runEndpointSlices } from './endpoints/endpoint-slices.ts';
import { runEndpoints } from './endpoints/endpoints.ts';
import { runEndpointSliceMirroring } from './endpoints/mirroring.ts';
import { runNodeLifecycle } from './nodes/lifecycle.ts';
import { runPodCollector } from './nodes/pod-collector.ts';
import { runTaintEviction } from './nodes/taint-eviction.ts';
import { runResourceQuotas } from './resource-quota.ts';
import { runVolumeBinder } from './volumes/binder.ts';
import { runEphemeralVolumes } from './volumes/ephemeral.ts';
import { runVolumeExpander } from './volumes/expander.ts';
import { runAttributesClassProtection, runClaimProtection, runVolumeProtection } from './volumes/protection.ts';

export const clusterControllers: ControllerTable = {
  'endpoints-controller': runEndpoints,
  'endpointslice-controller': runEndpointSlices,
  'endpointslice-mirroring-controller': runEndpointSliceMirroring,
  'persistentvolume-binder-controller': runVolumeBinder,
  'persistentvolume-expander-controller': runVolumeExpander,
  'persistentvolumeclaim-protection-controller': runClaimProtection,
  'persistentvolume-protection-controller': runVolumeProtection,
  'volumeattributesclass-protection-controller': runAttributesClassProtection,
  'ephemeral-volume-controller': runEphemeralVolumes,
  'resourcequota-controller': runResourceQuotas,
  'disruption-controller': runDisruptionBudgets,
  'horizontal-pod-autoscaler-controller': runAutoscalers,
  'node-lifecycle-controller': runNodeLifecycle,
  'taint-eviction-controller': runTaintEviction,
  'pod-garbage-collector-controller': runPodCollector,
};
