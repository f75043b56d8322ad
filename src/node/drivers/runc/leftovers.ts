import { join } from 'node:path';
import { realClock } from '../../../base/clock.ts';
import { createLog } from '../../../base/log.ts';
import { PendingWork } from '../../../base/pending-work.ts';
import { liveNodes } from './node-namespaces.ts';

/** Stops what a killed run of Pinnace left on the nodes in `nodesFolder`. Gives whether there was anything. */
export async function stopLeftovers(nodesFolder: string): Promise<boolean> {
  const nodes = await liveNodes(nodesFolder);
  for (const [nodeName, { podCidr }] of nodes) {
    const { createRuncDriver } = await import('./index.ts');
    const driver = await createRuncDriver({
      clock: realClock,
      pending: new PendingWork(),
      log: createLog('error'),
      signal: new AbortController().signal,
      clusterName: '',
      nodeName,
      directory: join(nodesFolder, nodeName),
      podCidr,
      onExit: () => {},
    });
    await driver.close();
  }
  return nodes.size > 0;
}
