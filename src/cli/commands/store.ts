import { text } from 'node:stream/consumers';
import { parseSnapshot } from '../../cluster/controls/snapshot.ts';
import type { EtcdFlags } from '../../cluster/etcd/record.ts';
import { holderOf } from '../../cluster/lock.ts';
import {
  readBackup,
  restoreBackup,
  type RestoreOptions,
  snapshotOfStopped,
  writeBackup,
} from '../../cluster/transfer/backup.ts';
import { migrateCluster } from '../../cluster/transfer/migrate.ts';
import type { OutputFlags } from '../connection-flags.ts';
import { type ClusterFlags, directoryOf, existingDirectoryOf } from '../locate.ts';
import { print } from '../output.ts';
import { askControls } from './controls.ts';

type Flags = ClusterFlags & OutputFlags;

const nextStep = 'Start it with "pinnace up".';

export async function backup(file: string, flags: Flags): Promise<void> {
  const directory = existingDirectoryOf(flags);
  const snapshot = holderOf(directory.path)
    ? parseSnapshot(await text(await askControls('snapshot', flags)), 'that the cluster sent')
    : await snapshotOfStopped(directory);
  await writeBackup(file, snapshot);
  const objects = snapshot.commits.length;
  print(
    flags.output,
    { file, objects },
    `Saved ${objects} objects to ${file}. It holds Secrets and the cluster's keys.`,
  );
  if (snapshot.commits.some(({ collection }) => collection === 'persistentvolumes'))
    console.error('The files inside PersistentVolumes are not in a backup. Copy them separately.');
}

export async function restore(file: string, flags: Flags & RestoreOptions): Promise<void> {
  const [directory, snapshot] = [directoryOf(flags), await readBackup(file)];
  await restoreBackup(directory, snapshot, flags);
  const [dataDir, objects] = [directory.path, snapshot.commits.length];
  print(flags.output, { dataDir, objects }, `Restored ${objects} objects into ${dataDir}. ${nextStep}`);
}

export async function migrate(store: string, flags: Flags & EtcdFlags): Promise<void> {
  const objects = await migrateCluster(existingDirectoryOf(flags), store, flags);
  print(flags.output, { store, objects }, `Moved ${objects} objects to ${store}. ${nextStep}`);
}
