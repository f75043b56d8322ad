// The Deployment or StatefulSet that keeps an application's units running.
import { Deployment, StatefulSet } from '../../api/generated/apps-v1.ts';
import type { PodSpec, VolumeMount } from '../../api/generated/core-v1.ts';
import { claimTemplateName, labels, objectNameOf } from '../names.ts';
import type { ClaimTemplate } from '../storage.ts';
import { type Application, labelsOf, podOf } from './pod.ts';

export type Workload = Deployment | StatefulSet;

/** A StatefulSet if there is storage, or if the application is one already. */
export function workloadOf(application: Application, claims: ClaimTemplate[], existing?: StatefulSet): Workload {
  const metadata = { name: objectNameOf(application.name), labels: labelsOf(application) };
  const specWith = (pod: PodSpec): Deployment['spec'] => ({
    replicas: application.units,
    selector: { matchLabels: { [labels.application]: application.name } },
    template: { metadata: { labels: metadata.labels }, spec: pod },
  });
  if (claims.length === 0 && !existing) return Deployment.of({ metadata, spec: specWith(podOf(application)) });

  const { replicas, selector, template } = specWith(withMounts(podOf(application), mountsOf(application, existing)));
  return StatefulSet.of({
    metadata,
    spec: { replicas, selector, template, podManagementPolicy: 'Parallel', volumeClaimTemplates: claims },
  });
}

/** Storage that the application has stays mounted, also when it is no longer named. */
function mountsOf({ name, filesystems = [] }: Application, existing: StatefulSet | undefined): VolumeMount[] {
  const wanted = filesystems.map(({ storageName, attachment }, index) => ({
    name: claimTemplateName(storageName, index),
    mountPath: attachment?.path || `/var/lib/juju/storage/fs/${name}/${storageName}/${index}`,
    readOnly: attachment?.readOnly || undefined,
  }));
  if (!existing) return wanted;
  const { volumeClaimTemplates = [], template } = existing.spec;
  const candidates = [...wanted, ...(template.spec?.containers[0]?.volumeMounts ?? [])];
  return volumeClaimTemplates.flatMap(({ metadata }) => candidates.find(({ name }) => name === metadata.name) ?? []);
}

function withMounts(pod: PodSpec, mounts: VolumeMount[]): PodSpec {
  const containers = pod.containers.map((container, index) =>
    index === 0 ? { ...container, volumeMounts: [...(container.volumeMounts ?? []), ...mounts] } : container,
  );
  return { ...pod, containers };
}
