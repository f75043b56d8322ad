import { PinnaceError } from '../base/errors.ts';
import type { ControllerTable } from './built-in.ts';
import { clusterControllers } from './cluster/index.ts';
import { housekeepingControllers } from './housekeeping/index.ts';
import { workloadControllers } from './workloads/index.ts';

export const builtInControllers: ControllerTable = {
  ...housekeepingControllers,
  ...workloadControllers,
  ...clusterControllers,
};

/** Upstream's older names, where they are more than the present one without its dashes and `-controller`. */
const olderNames: Readonly<Record<string, string>> = {
  endpoint: 'endpoints-controller',
  podgc: 'pod-garbage-collector-controller',
  horizontalpodautoscaling: 'horizontal-pod-autoscaler-controller',
  csrsigning: 'certificatesigningrequest-signing-controller',
  csrapproving: 'certificatesigningrequest-approving-controller',
  csrcleaner: 'certificatesigningrequest-cleaner-controller',
  'root-ca-cert-publisher': 'root-ca-certificate-publisher-controller',
  'pvc-protection': 'persistentvolumeclaim-protection-controller',
  'pv-protection': 'persistentvolume-protection-controller',
  'persistentvolume-expander': 'persistentvolume-expander-controller',
};

const squeezed = (name: string): string => name.replace(/-controller$/, '').replaceAll('-', '');

/** From `all`, `none`, names to run, or `-name` for those to leave out of all. */
export function selectControllers(selection: readonly string[], known: readonly string[]): Set<string> {
  const resolve = (given: string): string => {
    const name = known.find(
      (candidate) =>
        squeezed(candidate) === squeezed(Object.hasOwn(olderNames, given) ? (olderNames[given] ?? '') : given),
    );
    if (!name)
      throw new PinnaceError(`there is no controller "${given}". The names are: ${known.toSorted().join(', ')}.`);
    return name;
  };
  const isAll = (word: string): boolean => word === 'all' || word === '*';
  const startsFromAll = selection.some(isAll) || selection.every((word) => word.startsWith('-'));
  const selected = new Set(startsFromAll ? known : []);
  for (const word of selection.filter((candidate) => !isAll(candidate) && candidate !== 'none')) {
    if (word.startsWith('-')) selected.delete(resolve(word.slice(1)));
    else selected.add(resolve(word));
  }
  return selected;
}
