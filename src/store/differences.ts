import type { Commit } from './backend.ts';
import type { StoreChange } from './collection.ts';

const idOf = ({ collection, key }: Commit): string => `${collection} ${key}`;

/** Changes that lead from one state to the other, deletions first. An object with another uid is deleted and made. */
export function differencesBetween(
  before: readonly Commit[],
  after: Iterable<Commit>,
  revision: number,
): StoreChange[] {
  const gone = new Map(before.map((commit) => [idOf(commit), commit]));
  const written: StoreChange[] = [];
  for (const commit of after) {
    const last = gone.get(idOf(commit))?.entry;
    const old = last?.object.metadata.uid === commit.entry?.object.metadata.uid ? last : undefined;
    if (old) gone.delete(idOf(commit));
    if (old?.revision !== commit.revision) written.push({ ...commit, revision, old });
  }
  return [
    ...[...gone.values()].map((commit) => ({ ...commit, revision, entry: undefined, old: commit.entry })),
    ...written,
  ];
}
