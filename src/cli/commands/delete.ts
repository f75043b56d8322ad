import { join } from 'node:path';
import { contextNameOf } from '../../cluster/admin-kubeconfig.ts';
import { removeFromEngines } from '../../node/drivers/docker/leftovers.ts';
import { removeTree } from '../../node/user-namespace.ts';
import { type ClusterFlags, existingDirectoryOf } from '../locate.ts';
import { removeFromUserKubeconfig } from '../user-kubeconfig.ts';
import { stopProcess } from './down.ts';

export async function deleteCluster(flags: ClusterFlags): Promise<void> {
  const directory = existingDirectoryOf(flags);
  await stopProcess(directory);
  await removeFromEngines(join(directory.path, 'nodes'));
  const run = directory.lastRun();
  await removeTree(directory.path);
  if (run) await removeFromUserKubeconfig(contextNameOf(run.name), `https://127.0.0.1:${run.port}`);
  console.log(`Deleted ${directory.path}.`);
}
