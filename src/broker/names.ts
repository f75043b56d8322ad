// The names and labels by which Juju knows its objects.
import { dnsLabel } from '../api/names.ts';
import { PinnaceError } from '../base/errors.ts';

export const labels = {
  application: 'juju-application',
  operator: 'juju-operator',
  version: 'juju-version',
  controller: 'juju-controller',
  model: 'juju-model',
  storage: 'juju-storage',
  modelUuid: 'juju-model-uuid',
  controllerUuid: 'juju-controller-uuid',
} as const;

/** Labels to put on what is made. */
export type ResourceTags = Readonly<Record<string, string>>;

/** Names go into label selectors, where a comma or a sign would select the objects of others. */
export function checkedName(what: 'application' | 'controller' | 'model', name: string): string {
  const [problem] = dnsLabel(name);
  if (problem) throw new PinnaceError(`invalid ${what} name "${name}": ${problem}`);
  return name;
}

export function selectorOf(role: 'application' | 'operator', application: string): string {
  return `${labels[role]}=${checkedName('application', application)}`;
}

/** Of the workload, the Service and the Ingress. */
export function objectNameOf(application: string): string {
  return `juju-${checkedName('application', application)}`;
}

export function operatorNameOf(application: string): string {
  return `juju-operator-${checkedName('application', application)}`;
}

export function claimTemplateName(storageName: string, index: number): string {
  return `juju-${storageName}-${index}`;
}

export function storageNameOf(claimTemplate: string): string | undefined {
  return /^juju-(.+)-\d+$/.exec(claimTemplate)?.[1];
}
