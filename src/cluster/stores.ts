// Chooses where a cluster keeps its objects. A data directory never starts empty in place of the store that it had.
import { existsSync, statSync } from 'node:fs';
import { PinnaceError } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import type { Backend } from '../store/backend.ts';
import { LocalBackend, noJournal } from '../store/local-backend.ts';
import { SqliteJournal } from '../store/sqlite-journal.ts';
import type { ClusterCredentials } from './credentials.ts';
import type { DataDirectory } from './data-directory.ts';
import type { EtcdFlags } from './etcd/record.ts';
import type { ClusterOptions } from './options.ts';

export interface ChosenStore {
  readonly backend: Backend;
  /** In place of the data directory's. */
  readonly credentials?: ClusterCredentials;
  /** Where other servers may share the store: what tells this one from them, across restarts. */
  readonly serverId?: string;
}

export async function chooseStore(options: ClusterOptions, directory: DataDirectory, log: Log): Promise<ChosenStore> {
  const { dataDir, store } = options;
  if (typeof store === 'object') return { backend: store };
  const wasOnEtcd = existsSync(directory.etcd);
  if (store ? store.startsWith('etcd://') : wasOnEtcd)
    return (await import('./etcd/open.ts')).openEtcd(options, directory, log);
  mustHaveNoEtcdFlags(options);
  if (store ? store === 'memory' : dataDir === undefined) return { backend: new LocalBackend(noJournal) };
  if (wasOnEtcd)
    throw new PinnaceError(
      `the cluster in ${directory.path} is kept in etcd. Leave out --store, or move it with "pinnace migrate sqlite".`,
    );
  return { backend: new LocalBackend(journalOf(directory)) };
}

export function mustHaveNoEtcdFlags({ etcdCafile, etcdCertfile, etcdKeyfile }: EtcdFlags): void {
  if (etcdCafile ?? etcdCertfile ?? etcdKeyfile)
    throw new PinnaceError('--etcd-cafile, --etcd-certfile and --etcd-keyfile need the store etcd://HOST:PORT.');
}

/** SQLite would take a file that is missing, empty or of one byte for a new database. */
export function journalOf(directory: DataDirectory): SqliteJournal {
  const size = statSync(directory.database, { throwIfNoEntry: false })?.size;
  if ((size ?? 0) <= 1 && directory.lastRun()?.hasDatabase)
    throw new PinnaceError(
      `the database ${directory.database} is ${size === undefined ? 'missing' : 'empty'}. Use "pinnace restore FILE --replace", or start again with "pinnace delete".`,
    );
  return new SqliteJournal(directory.database);
}
