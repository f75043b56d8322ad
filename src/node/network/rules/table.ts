import { equal } from '../../../base/json.ts';
import { nft, type Nft } from './nft.ts';

/** A chain with its rules, or a set that packets fill. */
export interface TablePart {
  readonly kind: 'chain' | 'set';
  readonly name: Nft;
  /** A chain's hook, or a set's type. It never changes for a name. */
  readonly declaration?: Nft;
  readonly rules: readonly Nft[];
}

const table = 'ip pinnace';

export function chain(name: Nft, rules: readonly Nft[], hook?: Nft): TablePart {
  return { kind: 'chain', name, rules, declaration: hook && nft`type ${hook};` };
}

/**
 * The script that turns one table into the other, which is empty if they are alike. What has not changed is not
 * touched, so sets keep their clients. Without `before`, whatever an earlier run left is replaced.
 */
export function scriptFor(before: readonly TablePart[] | undefined, after: readonly TablePart[]): string {
  const old = new Map(before?.map((part) => [part.name.nft, part]));
  const kept = new Set(after.map(({ name }) => name.nft));
  const added = after.filter(({ name }) => !old.has(name.nft));
  const changed = after.filter(({ name, rules }) => !equal(rules, old.get(name.nft)?.rules ?? []));
  const removed = [...old.values()].filter(({ name }) => !kept.has(name.nft));
  const command = (verb: string, { kind, name }: TablePart): string => `${verb} ${kind} ${table} ${name.nft}`;
  return [
    ...(before ? [] : [`add table ${table}`, `delete table ${table}`, `add table ${table}`]),
    ...added.map((part) => command('add', part) + (part.declaration ? ` { ${part.declaration.nft} }` : '')),
    ...[...changed, ...removed].filter(({ name }) => old.has(name.nft)).map((part) => command('flush', part)),
    ...changed.flatMap(({ name, rules }) => rules.map((rule) => `add rule ${table} ${name.nft} ${rule.nft}`)),
    ...removed.map((part) => command('delete', part)),
  ]
    .map((line) => `${line}\n`)
    .join('');
}
