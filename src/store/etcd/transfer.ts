// Moves a whole cluster into etcd, or out of it.
import { PinnaceError } from '../../base/errors.ts';
import type { Commit } from '../backend.ts';
import { endOf, type Operation } from './client.ts';
import type { Keyspace, StoredHeader } from './keyspace.ts';

export interface Contents {
  readonly revision: number;
  readonly commits: readonly Commit[];
  readonly credentials: unknown;
}

/** Below the defaults of etcd's --max-txn-ops and --max-request-bytes. */
const batchLimits = { operations: 100, bytes: 2 ** 20 };

/** No server can use it before it is whole. What a broken import or a cluster that moved away has left is replaced. */
export async function importCluster(keys: Keyspace, { revision, commits, credentials }: Contents): Promise<void> {
  const old = await keys.readHeader();
  if (old?.state === 'open')
    throw new PinnaceError(`${keys.url} holds a cluster already. Give this one its own name: etcd://HOST:PORT/NAME.`);
  const header = await keys.replaceHeader(old, { state: 'importing', offset: 0, importedUpTo: 0, credentials });
  if (!header) throw overtaken(keys);

  let importedUpTo = header.revision;
  for (const batch of [[{ remove: keys.objects, end: endOf(keys.objects) }], ...batchesOf(keys, commits)]) {
    const written = await keys.etcd.transact([keys.unchanged(header)], batch);
    if (written === undefined) throw overtaken(keys);
    importedUpTo = written;
  }
  const offset = Math.max(0, revision - importedUpTo);
  if (!(await keys.replaceHeader(header, { state: 'open', offset, importedUpTo, credentials }))) throw overtaken(keys);
}

export async function exportCluster(keys: Keyspace, header: StoredHeader): Promise<Contents> {
  const revision = await keys.etcd.revision(keys.head);
  const commits = await keys.readObjects(header, revision);
  return { revision: revision + header.offset, commits, credentials: header.credentials };
}

/** Any change of state ends the writes of the servers that run. */
export async function changeState(
  keys: Keyspace,
  header: StoredHeader,
  state: StoredHeader['state'],
): Promise<StoredHeader> {
  return (await keys.replaceHeader(header, { ...header, state })) ?? Promise.reject(overtaken(keys));
}

const overtaken = ({ url }: Keyspace): Error => new PinnaceError(`another process is changing the cluster in ${url}.`);

function batchesOf(keys: Keyspace, commits: readonly Commit[]): Operation[][] {
  const batches: Operation[][] = [];
  let [batch, bytes]: [Operation[], number] = [[], Infinity];
  for (const commit of commits) {
    const [put, value] = [keys.keyOf(commit), commit.entry?.json ?? ''];
    const size = Buffer.byteLength(put) + Buffer.byteLength(value);
    if (bytes + size > batchLimits.bytes || batch.length === batchLimits.operations) {
      batches.push((batch = []));
      bytes = 0;
    }
    batch.push({ put, value });
    bytes += size;
  }
  return batches;
}
