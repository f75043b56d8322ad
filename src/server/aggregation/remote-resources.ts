import { joinApiVersion } from '../../api/kind.ts';
import type { ResourceRow } from '../../api/tables.ts';
import { isList, isObject } from '../../base/json.ts';

const text = (value: unknown): string => (typeof value === 'string' ? value : '');
const texts = (value: unknown): string[] => (isList(value) ? value.map(text) : []);

/** Reads another server's APIResourceList. A subresource without its parent gets an empty one, as metrics servers need. */
export function resourceRowsOf(apiVersion: string, list: unknown): ResourceRow[] {
  const entries = isObject(list) && isList(list.resources) ? list.resources.filter(isObject) : [];
  const rows = new Map<string, ResourceRow>();
  for (const entry of entries) {
    const [plural = '', ...rest] = text(entry.name).split('/');
    const [kind, verbs, namespaced] = [text(entry.kind), texts(entry.verbs), entry.namespaced === true];
    const row = rows.get(plural) ?? {
      apiVersion,
      plural,
      namespaced,
      kind: '',
      singular: '',
      verbs: [],
      subresources: [],
    };
    if (rest.length > 0) {
      const own = entry.version ? joinApiVersion(text(entry.group), text(entry.version)) : undefined;
      row.subresources.push({ name: rest.join('/'), kind, verbs, apiVersion: own });
    } else {
      const singular = text(entry.singularName) || kind.toLowerCase();
      Object.assign(row, {
        kind,
        verbs,
        singular,
        shortNames: texts(entry.shortNames),
        categories: texts(entry.categories),
      });
    }
    rows.set(plural, row);
  }
  return [...rows.values()];
}
