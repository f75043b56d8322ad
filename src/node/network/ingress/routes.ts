// Which backend and which certificate a request gets, by the rules of the Ingress API.
import type { Ingress, IngressBackend } from '../../../api/generated/networking-v1.ts';
import { keyOf, type ObjectName, type Shared } from '../../../api/kind.ts';
import { compareText } from '../../../base/collections.ts';
import type { Frozen } from '../../../base/json.ts';

export interface Destination {
  readonly namespace: string | undefined;
  readonly backend?: Frozen<IngressBackend>;
}

/** The oldest first, which wins where two Ingresses say the same. */
export function byAge(ingresses: readonly Shared<Ingress>[]): Shared<Ingress>[] {
  return ingresses.toSorted(
    ({ metadata: a }, { metadata: b }) =>
      compareText(a.creationTimestamp, b.creationTimestamp) || compareText(keyOf(a), keyOf(b)),
  );
}

/** The closest host counts first, then the longest path, then an exact path before a prefix. */
export function findDestination(
  ingresses: readonly Shared<Ingress>[],
  host: string,
  path: string,
): Destination | undefined {
  const rules = ingresses.flatMap(({ metadata: { namespace }, spec }) =>
    (spec.rules ?? []).map((rule) => ({ ...rule, namespace, fallback: spec.defaultBackend })),
  );
  for (const pattern of [...patternsFor(host), '']) {
    const ofHost = rules.filter((rule) => (rule.host ?? '') === pattern);
    const [best] = ofHost
      .flatMap(({ namespace, http }) =>
        (http?.paths ?? []).map((rule) => ({ ...rule, namespace, rank: rankOf(rule, path) })),
      )
      .filter(({ rank }) => rank >= 0)
      .sort((a, b) => b.rank - a.rank);
    if (best) return best;
    const own = ofHost.find(({ fallback }) => fallback);
    if (own?.fallback) return { namespace: own.namespace, backend: own.fallback };
  }
  const withDefault = ingresses.filter(({ spec }) => spec.defaultBackend);
  const { metadata, spec } = withDefault.find(({ spec }) => !spec.rules?.length) ?? withDefault[0] ?? {};
  return spec?.defaultBackend && { namespace: metadata?.namespace, backend: spec.defaultBackend };
}

/** The Secret with the certificate for a host. An entry that names no hosts serves all others. */
export function findTlsSecret(ingresses: readonly Shared<Ingress>[], host: string): ObjectName | undefined {
  const entries = ingresses.flatMap(({ metadata: { namespace }, spec }) =>
    (spec.tls ?? []).flatMap(({ hosts = [''], secretName: name }) => (name ? [{ hosts, namespace, name }] : [])),
  );
  return [...patternsFor(host), ''].flatMap((pattern) => entries.filter(({ hosts }) => hosts.includes(pattern)))[0];
}

/** A wildcard stands for exactly one label. */
function patternsFor(host: string): string[] {
  const name = host.toLowerCase().replace(/\.$/, '');
  return [name, name.replace(/^[^.]+/, '*')];
}

/** Negative if the rule does not fit. */
function rankOf({ path: rule = '', pathType }: { path?: string; pathType?: string }, path: string): number {
  const stem = rule.replace(/\/+$/, '');
  if (pathType === 'Exact') return path === rule ? stem.length + 0.5 : -1;
  const fits = pathType === 'Prefix' ? `${path}/`.startsWith(`${stem}/`) : path.startsWith(rule);
  return fits ? stem.length : -1;
}
