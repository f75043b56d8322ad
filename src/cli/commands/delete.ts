import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { contextNameOf } from '../../cluster/admin-kubeconfig.ts';
import type { DataDirectory } from '../../cluster/data-directory.ts';
import { removeFromEngines } from '../../node/drivers/docker/leftovers.ts';
import { removeTree } from '../../node/user-namespace.ts';
import type { OutputFlags } from '../connection-flags.ts';
import { type ClusterFlags, existingDirectoryOf } from '../locate.ts';
import { print } from '../output.ts';
import { showingProgress } from '../progress.ts';
import { removeFromUserKubeconfig } from '../user-kubeconfig.ts';
import { stopProcess } from './down.ts';

export async function deleteCluster(flags: ClusterFlags & OutputFlags): Promise<void> {
  const directory = existingDirectoryOf(flags);
  const run = directory.lastRun();
  const kept = existsSync(directory.etcd) ? ' Its objects are still in etcd, below /pinnace/, for other servers.' : '';
  await showingProgress('Deleting the cluster', removeCluster(directory));
  if (run) await removeFromUserKubeconfig(contextNameOf(run.name), `https://127.0.0.1:${run.port}`);
  print(flags.output, { dataDir: directory.path }, `Deleted ${directory.path}.${kept}`);
}

export async function removeCluster(directory: DataDirectory): Promise<void> {
  await stopProcess(directory);
  await removeFromEngines(join(directory.path, 'nodes'));
  await removeTree(directory.path);
}
