// What a Pod gets beyond the defaults of a template.
import type { Pod, PodSpec, PodStatus } from '../../../../api/generated/core-v1.ts';
import type { Complete } from '../../../../api/kind.ts';
import { containerResources, type ResourceList } from '../../../../api/pods.ts';
import { defaultPodSpec } from '../pod-spec/defaults.ts';
import { isCpuOrMemory, isHugePages, isPodLevelResource } from '../pod-spec/resources.ts';

function only(list: ResourceList, wanted: (name: string) => boolean): ResourceList {
  return Object.fromEntries(Object.entries(list).filter(([name]) => wanted(name)));
}

function defaultPodLevelResources(spec: PodSpec): void {
  const { resources } = spec;
  if (!resources?.limits && !resources?.requests) return;
  const hugePages = only(
    containerResources(spec, 'limits'),
    (name) => isHugePages(name) && !resources.requests?.[name],
  );
  const limits = { ...hugePages, ...resources.limits };
  if (Object.keys(limits).length === 0) return;
  resources.limits = limits;
  resources.requests = {
    ...only(limits, isPodLevelResource),
    ...only(containerResources(spec, 'requests'), isCpuOrMemory),
    ...resources.requests,
  };
}

/** Where the single address and the list disagree, the single one wins: older clients know only that. */
function mirrorPodIp(status: PodStatus): void {
  const first = status.podIPs?.[0]?.ip;
  if (status.podIP && status.podIP !== first) status.podIPs = [{ ip: status.podIP }];
  else if (first) status.podIP = first;
}

/** Init containers were once given in annotations, which an old node might still obey. */
const initAnnotation = /^pod\.(alpha|beta)\.kubernetes\.io\/init-container(s|-statuses)$/;

export function defaultPod({ metadata: { annotations }, spec, status }: Complete<Pod>): void {
  for (const key in annotations) if (initAnnotation.test(key)) delete annotations[key];
  defaultPodSpec(spec);
  for (const { resources, ports = [] } of [...(spec.containers ?? []), ...(spec.initContainers ?? [])]) {
    if (resources?.limits) resources.requests = { ...resources.limits, ...resources.requests };
    if (spec.hostNetwork) for (const port of ports) port.hostPort ||= port.containerPort;
  }
  defaultPodLevelResources(spec);
  spec.enableServiceLinks ??= true;
  if ((spec.terminationGracePeriodSeconds ?? 0) < 0) spec.terminationGracePeriodSeconds = 1;
  mirrorPodIp(status);
}
