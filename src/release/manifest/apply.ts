import type { Client } from '../../client/client.ts';
import { findLive, type Observed } from '../resource.ts';
import { type Changes, mapConcurrently } from '../write/changes.ts';
import { update } from '../write/write.ts';
import { resolveManifest } from './build.ts';
import type { Manifest } from './entries.ts';
import { throwIfAny } from './problems.ts';
import { rehearse } from './rehearse.ts';
import { Validator } from './validate.ts';

/** As `kubectl apply --server-side --force-conflicts`, but all is checked first. It keeps no record and prunes nothing. */
export async function applyManifest(client: Client, manifest: Manifest, observed: Observed = {}): Promise<Changes> {
  const options = { ...observed, method: 'server-side', forceConflicts: true, adopt: true } as const;
  const { entries, problems } = await resolveManifest(client, manifest);
  const validator = new Validator(client, entries, options.signal);
  const rehearsals = await mapConcurrently(entries, async (entry) => {
    const live = await findLive(client, entry.object, options.signal);
    return rehearse(client, validator, entry, { target: entry.object, live }, options);
  });
  throwIfAny([...problems, ...rehearsals.flatMap((rehearsal) => rehearsal.problems)]);
  const targets = entries.map(({ object }) => object);
  return update(client, [], targets, options);
}
