// The slips that people make in manifests.
import type { UntypedObject } from '../../src/api/kind.ts';
import { clone, isList, isObject, type JsonObject } from '../../src/base/json.ts';

export interface Mutation {
  readonly path: readonly string[];
  /** Undefined removes the field. */
  readonly value: unknown;
}

/** A `gentle` change is likely to be valid, so that an update reaches the rules of immutability and ownership. */
export type Manner = 'rough' | 'gentle';

export function sample<T>(items: readonly T[], count: number, random: () => number): T[] {
  const lots = items.map((item) => ({ item, lot: random() }));
  return lots
    .sort((a, b) => a.lot - b.lot)
    .slice(0, count)
    .map(({ item }) => item);
}

function replacementsOf(value: unknown): Record<Manner, unknown[]> {
  if (typeof value === 'string')
    return { gentle: ['other', `${value}2`], rough: ['', 'Not Valid!', 'x'.repeat(300), value.toUpperCase(), 7] };
  if (typeof value === 'number') return { gentle: [value + 1], rough: [-1, 0, 70_000, String(value)] };
  if (typeof value === 'boolean') return { gentle: [!value], rough: [!value, 'true'] };
  if (isList(value))
    return { gentle: [value.slice(1), value.toReversed()], rough: [[], [...value, ...value.slice(0, 1)]] };
  return { gentle: [], rough: isObject(value) ? [{}, { ...value, misspelt: 'x' }] : [] };
}

/** Every mutation of the fields within `parent`, at any depth. */
export function mutationsOf(parent: unknown, manner: Manner, prefix: readonly string[] = []): Mutation[] {
  if (typeof parent !== 'object' || parent === null) return [];
  return Object.entries(parent).flatMap(([key, child]) => {
    const path = [...prefix, key];
    const own = [undefined, ...replacementsOf(child)[manner]].map((value) => ({ path, value }));
    return [...own, ...mutationsOf(child, manner, path)];
  });
}

export function mutated(object: UntypedObject, { path, value }: Mutation): UntypedObject {
  const copy = clone(object);
  const parent = path.slice(0, -1).reduce<JsonObject>((holder, key) => holder[key] as JsonObject, copy);
  const key = path.at(-1) ?? '';
  if (value !== undefined) parent[key] = value;
  else if (isList(parent)) parent.splice(Number(key), 1);
  else delete parent[key];
  return copy;
}

export function asJsonPatch({ path, value }: Mutation): object[] {
  const pointer = path.map((step) => `/${step.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
  return [{ op: value === undefined ? 'remove' : 'replace', path: pointer, value }];
}

export function describe({ path, value }: Mutation): string {
  return `${path.join('.')} ${value === undefined ? 'removed' : `= ${JSON.stringify(value).slice(0, 60)}`}`;
}
