// All that a cluster knows, at one moment. As a file it is JSON lines: a header, then one line for each object.
import type { Shared } from '../../api/kind.ts';
import { PinnaceError } from '../../base/errors.ts';
import { isObject, parseJson, valueAt } from '../../base/json.ts';
import type { Commit } from '../../store/backend.ts';
import { Entry } from '../../store/entry.ts';
import type { ClusterCredentials } from '../credentials.ts';
import type { Insides } from './insides.ts';

export const snapshotFormat = 1;

/** Stored objects never change, so all forks of a snapshot share them. */
export interface Snapshot {
  readonly revision: number;
  readonly commits: readonly Commit[];
  /** Tokens and certificates inside the objects stay valid with these. */
  readonly credentials: ClusterCredentials;
  /** How far the clock had been advanced. */
  readonly aheadMs: number;
}

export function takeSnapshot({ api: { server }, credentials, clock }: Insides): Snapshot {
  return { revision: server.store.revision, commits: server.store.contents(), credentials, aheadMs: clock.aheadMs };
}

export function* snapshotLines({ commits, ...header }: Snapshot): Generator<string> {
  yield `${JSON.stringify({ pinnaceSnapshot: snapshotFormat, objects: commits.length, ...header })}\n`;
  for (const { collection, key, entry } of commits)
    yield `[${JSON.stringify(collection)},${JSON.stringify(key)},${entry?.json}]\n`;
}

export function parseSnapshot(text: string, source: string): Snapshot {
  const refuse = (why: string): never => {
    throw new PinnaceError(`cannot read the snapshot ${source}: ${why}.`);
  };
  const [header, ...rows] = text
    .trimEnd()
    .split('\n')
    .map((line, index) => {
      try {
        return parseJson(line);
      } catch {
        // The parser's message may quote a Secret.
        return refuse(index === 0 ? 'it is not a Pinnace snapshot' : `line ${index + 1} is damaged`);
      }
    });
  if (!isObject(header) || typeof header.pinnaceSnapshot !== 'number') return refuse('it is not a Pinnace snapshot');
  if (header.pinnaceSnapshot > snapshotFormat)
    refuse(`it has format ${header.pinnaceSnapshot}, and this Pinnace reads up to ${snapshotFormat}`);
  if (header.objects !== rows.length) refuse(`it holds ${rows.length} of its ${String(header.objects)} objects`);
  const commits = rows.map((row, index): Commit => {
    const [collection, key, object] = Array.isArray(row) ? (row as unknown[]) : [];
    const revision = Number(valueAt(object, ['metadata', 'resourceVersion']));
    if (typeof collection !== 'string' || typeof key !== 'string' || !revision)
      return refuse(`line ${index + 2} is not an object`);
    return { collection, key, revision, entry: new Entry(key, revision, object as Shared) };
  });
  return {
    commits,
    revision: Number(header.revision),
    aheadMs: Number(header.aheadMs),
    credentials: header.credentials as ClusterCredentials,
  };
}
