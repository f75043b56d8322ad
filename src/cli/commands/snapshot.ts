import { readFile, rm } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { messageOf, PinnaceError } from '../../base/errors.ts';
import { writeFileAtomically } from '../../base/files.ts';
import { parseSnapshot } from '../../cluster/controls/snapshot.ts';
import { loadCredentials } from '../../cluster/credentials.ts';
import { SqliteJournal } from '../../store/sqlite-journal.ts';
import { type ClusterFlags, directoryOf } from '../locate.ts';
import { askControls } from './controls.ts';

export async function save(file: string, flags: ClusterFlags): Promise<void> {
  const content = await text(await askControls('snapshot', flags));
  const { commits } = parseSnapshot(content, 'that the cluster sent');
  await writeFileAtomically(file, content, { flush: true });
  console.log(`Saved ${commits.length} objects to ${file}. It holds Secrets and the cluster's keys.`);
}

export async function restore(file: string, flags: ClusterFlags): Promise<void> {
  const bytes = await readFile(file).catch((error: unknown) => {
    throw new PinnaceError(`cannot read the snapshot ${file}: ${messageOf(error)}`);
  });
  const { commits, revision, credentials } = parseSnapshot(new TextDecoder().decode(bytes), file);
  const directory = directoryOf(flags);
  if (directory.exists)
    throw new PinnaceError(
      `there is a cluster in ${directory.path} already. Remove it with "pinnace delete", or use another --name or --data-dir.`,
    );

  const unlock = directory.open();
  const journal = new SqliteJournal(directory.database);
  try {
    await journal.load();
    // The deletion of nothing keeps the revision, in case the last change was a deletion too.
    await journal
      .append([...commits, { collection: '', key: '', revision, entry: undefined }])
      .finally(() => journal.close());
    await loadCredentials(directory, { durable: true, given: credentials });
  } catch (error) {
    await rm(directory.path, { recursive: true });
    throw error;
  } finally {
    unlock();
  }
  console.log(`Restored ${commits.length} objects into ${directory.path}. Start it with "pinnace up".`);
}
