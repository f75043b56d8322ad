// A predicate on objects also passes the change by which one stops matching, so that it can be cleaned up after.
import type { KubeObject, Shared } from '../api/kind.ts';
import { meetsRequirement, parseLabelSelector } from '../api/selectors.ts';
import type { Change } from './informer.ts';

/** Says whether a change is worth work. */
export type Predicate<T extends KubeObject = KubeObject> = (change: Change<T>) => boolean;

/** Leaves out changes to status and metadata, and resyncs. Kinds without a spec, such as ConfigMap, have no generation. */
export const generationChanged: Predicate = ({ type, object, old }) =>
  type !== 'modified' || object.metadata.generation !== old?.metadata.generation;

/** `*` stands for any. */
export function inNamespaces(...namespaces: string[]): Predicate {
  return beforeOrAfter(({ metadata }) => namespaces.includes('*') || namespaces.includes(metadata.namespace ?? ''));
}

/**
 * Takes a label selector, in which a key alone asks for any value.
 *
 * @example
 * controller.for(ConfigMap, matchesLabels('example.com/copy,tier!=test'));
 */
export function matchesLabels(selector: string): Predicate {
  const requirements = parseLabelSelector(selector);
  return beforeOrAfter(({ metadata }) => requirements.every((term) => meetsRequirement(term, metadata.labels)));
}

function beforeOrAfter(matches: (object: Shared) => boolean): Predicate {
  return ({ object, old }) => matches(object) || (old !== undefined && matches(old));
}
