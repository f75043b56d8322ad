// Sets of completion indexes, written as `1,3-5`.

interface Range {
  readonly first: number;
  readonly last: number;
}

export const indexesForm = 'must be ascending indexes and ranges below spec.completions, such as "1,3-5"';

/** Undefined unless the indexes ascend and stay below `completions`. */
export function parseIndexes(text: string, completions: number): Range[] | undefined {
  const ranges: Range[] = [];
  for (const range of text ? text.split(',') : []) {
    const [, from, to] = /^(\d+)(?:-(\d+))?$/.exec(range) ?? [];
    const [first, last] = [Number(from), Number(to ?? from)];
    const ascends = first > (ranges.at(-1)?.last ?? -1) && (to === undefined || last > first);
    if (!ascends || last >= completions) return undefined;
    ranges.push({ first, last });
  }
  return ranges;
}

export function firstCommonIndex(a: readonly Range[], b: readonly Range[]): number | undefined {
  const all = [...a, ...b].sort((one, other) => one.first - other.first);
  return all.find(({ first }, index) => first <= (all[index - 1]?.last ?? -1))?.first;
}
