// npm run bench -- [--only a,b] [--runs N] [--scale X] [--json]
//
// Each figure is the median of the runs, and each run has fresh clusters. The last column is how many times better
// the first side is than the second.
import { parseArgs } from 'node:util';
import { getOrCreate } from '../../src/base/collections.ts';
import type { Benchmark } from './benchmark.ts';
import * as controlPlane from './control-plane.ts';
import { large } from './large.ts';
import { machines } from './machines.ts';
import { cpuTickMs, quantile } from './measure.ts';
import { pods, simulated } from './nodes.ts';
import { release, releaseLegacy } from './release.ts';
import { testKit } from './test-kit.ts';
import { importTime, informer } from './toolkit.ts';

const { start, idle, write, apply, watch, rollout, namespace } = controlPlane;
const benchmarks: Record<string, Benchmark> = {
  start,
  idle,
  write,
  apply,
  watch,
  rollout,
  namespace,
  pods,
  simulated,
  machines,
  large,
  'test-kit': testKit,
  release,
  'release-legacy': releaseLegacy,
  import: importTime,
  'informer-pods': informer('Pod'),
  'informer-maps': informer('ConfigMap'),
};

const { values: flags } = parseArgs({
  options: {
    only: { type: 'string' },
    runs: { type: 'string', default: '3' },
    scale: { type: 'string', default: '1' },
    json: { type: 'boolean' },
  },
});

/** By figure, then by side. */
const samples = new Map<string, Map<string, number[]>>();
for (const name of flags.only?.split(',') ?? Object.keys(benchmarks)) {
  const benchmark = benchmarks[name];
  if (!benchmark) throw new Error(`there is no benchmark "${name}": choose from ${Object.keys(benchmarks).join(', ')}`);
  for (let run = 0; run < Number(flags.runs); run++) {
    for (const [side, measure] of Object.entries(benchmark)) {
      for (const [figure, value] of Object.entries(await measure(Number(flags.scale)))) {
        getOrCreate(
          getOrCreate(samples, figure, () => new Map<string, number[]>()),
          side,
          () => [],
        ).push(value);
      }
    }
  }
}

const rows = [...samples].map(([figure, bySide]) => {
  const [first = 0, second] = [...bySide.values()].map((values) => Number(quantile(values, 0.5).toFixed(1)));
  const ratio =
    second === undefined ? undefined : Math.max(second, 1) / Math.max(first, figure.includes('CPU') ? cpuTickMs : 1);
  const times = ratio && Number((figure.endsWith('/s') ? 1 / ratio : ratio).toFixed(2));
  return { figure, sides: [...bySide.keys()].join(' | '), first, second, times };
});
if (flags.json) console.log(JSON.stringify(rows));
else console.table(rows);
