// Clusters for tests, from the built package, in a process that has started some before.
import { pathToFileURL } from 'node:url';
import { distFile } from '../../src/base/dist-file.ts';
import type * as testing from '../../src/testing/index.ts';
import type { Benchmark } from './benchmark.ts';
import { quantile } from './measure.ts';

export const testKit: Benchmark = {
  async pinnace() {
    const { startTestCluster } = (await import(pathToFileURL(distFile('testing.js')).href)) as typeof testing;
    const medianStart = async (options: testing.TestClusterOptions): Promise<number> => {
      const times: number[] = [];
      for (let round = 0; round < 21; round++) {
        const began = performance.now();
        await using _cluster = await startTestCluster(options);
        times.push(performance.now() - began);
      }
      return quantile(times, 0.5);
    };
    await using prepared = await startTestCluster();
    return {
      'a settled test cluster, ms': await medianStart({}),
      'a fork of a snapshot, ms': await medianStart({ from: prepared.snapshot() }),
    };
  },
};
