import { expect, test } from 'vitest';
import { runTrials, withBothServers } from '../../tools/parity/check-parity.ts';
import { ownCorpus, readCorpus } from '../../tools/parity/corpus.ts';
import { needs } from '../support/programs.ts';
import { upstreamPrograms } from '../support/upstream.ts';
import { runHistories } from './histories.ts';

test('the server answers manifests, their mutations and their histories as real Kubernetes does', async (context) => {
  needs(context, ...upstreamPrograms.api);
  const { differences, scores } = await withBothServers({}, async (comparison) => {
    await runHistories(comparison);
    await runTrials(comparison, { corpus: readCorpus(ownCorpus) });
  });
  expect(differences).toEqual([]);
  expect(scores.get('invalid')?.refused).toBeGreaterThan(200);
});
