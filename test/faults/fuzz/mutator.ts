import { createContext, Script } from 'node:vm';
import { seededRandom } from '../../../src/base/random.ts';
import { seed } from '../form.ts';

/** An input that takes this much processor time counts as a hang. The clock on the wall depends on the machine's load. */
export const hangSeconds = 5;

const oddValues = [
  null,
  true,
  0,
  -1,
  1.5,
  2 ** 31,
  1e300,
  '',
  '-',
  '/',
  '\0',
  '\ud800',
  'delete',
  'replace',
  '__proto__',
  [],
  {},
  [null],
  [[]],
  [{}],
];
const oddKeys = [
  '',
  '__proto__',
  'constructor',
  'length',
  'name',
  '$patch',
  '$retainKeys',
  '$setElementOrder/containers',
  '$deleteFromPrimitiveList/finalizers',
];

/** Makes inputs that are nearly right, and some that are very long or very deep. */
export class Mutator {
  readonly #random: () => number;

  constructor(name: string) {
    this.#random = seededRandom(`${seed} ${name}`);
  }

  below(limit: number) {
    return Math.floor(this.#random() * limit);
  }

  anyOf<T>(choices: readonly T[]) {
    return choices[this.below(choices.length)];
  }

  /** Characters stand for bytes, so it serves binary formats too. */
  text(samples: readonly string[], maxLength: number) {
    let text = this.anyOf(samples);
    for (let left = 1 + this.below(3); left > 0; left--) {
      const cuts = [0, 0].map(() => this.below(text.length + 1)).sort((a, b) => a - b);
      const [before, after] = [text.slice(0, cuts[0]), text.slice(cuts[0])];
      const [piece, other] = [after.slice(0, 1 + this.below(8)), this.anyOf(samples)];
      const times = () => Math.floor(this.below(20) === 0 ? maxLength / 9 : 1 + this.below(40));
      const nested = (count: number) =>
        before +
        piece.repeat(count) +
        text.slice(cuts[0], cuts[1]) +
        text.charAt(cuts[1]).repeat(count) +
        text.slice(cuts[1]);
      text = this.anyOf([
        () => before,
        () => before + after.slice(piece.length),
        () => before + String.fromCharCode(this.anyOf([0, 1, 127, 128, 255, this.below(256)])) + after.slice(1),
        () => before + other.slice(this.below(other.length)).slice(0, 1 + this.below(12)) + after,
        () => before + other.slice(this.below(other.length)),
        () => before + piece.repeat(times()) + after,
        () => nested(times()),
      ])().slice(0, maxLength);
    }
    return text;
  }

  /** Changes one place in a JSON value. */
  json(value: unknown): unknown {
    const entries = typeof value === 'object' && value ? Object.entries(value) : [];
    const rebuilt = (changed: [string, unknown][]) =>
      Array.isArray(value) ? changed.map(([, item]) => item) : Object.fromEntries(changed);
    if (entries.length > 0 && this.below(5) > 0) {
      const index = this.below(entries.length);
      return rebuilt(entries.with(index, [entries[index][0], this.json(entries[index][1])]));
    }
    if (typeof value === 'string' && this.below(2) === 0) return this.text([value], 100_000);
    if (entries.length === 0 || this.below(4) === 0) return this.anyOf(oddValues);
    const [key, item] = this.anyOf(entries);
    const copies = this.below(20) === 0 ? Math.floor(500_000 / (JSON.stringify(item).length + 10)) : 2;
    return this.anyOf([
      () => rebuilt(entries.filter(([each]) => each !== key)),
      () => rebuilt([...entries, [this.anyOf(oddKeys), this.anyOf([item, ...oddValues])]]),
      () =>
        rebuilt([...entries, ...Array.from({ length: copies }, (_, index): [string, unknown] => [key + index, item])]),
      () => Array.from({ length: this.below(490) }).reduce((inner) => ({ [key]: inner }), item),
    ])();
  }
}

/** Runs code that never yields, and throws if it hangs. */
export function watchdog() {
  const [script, context] = [new Script('run()'), createContext()];
  return (run: () => unknown) => {
    const before = process.cpuUsage();
    script.runInContext(Object.assign(context, { run }), { timeout: 60_000 });
    if (process.cpuUsage(before).user > hangSeconds * 1e6) throw new Error('it took too long');
  };
}

export const excerptOf = (input: string) => `${JSON.stringify(input.slice(0, 300))} (${input.length} long)`;
