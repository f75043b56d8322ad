import { PinnaceError } from '../base/errors.ts';
import { DataDirectory, defaultDataDirectory } from '../cluster/data-directory.ts';
import { checkOptions } from '../cluster/options.ts';

/** The flags that say which local cluster is meant. */
export interface ClusterFlags {
  readonly name: string;
  readonly dataDir?: string;
}

export function directoryOf({ name, dataDir }: ClusterFlags): DataDirectory {
  checkOptions({ name });
  return new DataDirectory(dataDir ?? defaultDataDirectory(name));
}

export function existingDirectoryOf(flags: ClusterFlags): DataDirectory {
  const directory = directoryOf(flags);
  if (!directory.exists)
    throw new PinnaceError(`there is no cluster in ${directory.path}. Start one with "pinnace up".`);
  return directory;
}
