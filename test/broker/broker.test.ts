import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe } from 'vitest';
import { connect } from '../../src/client/connect.ts';
import { startClusterProcess, upstreamCommand } from '../../tools/lib/cluster-process.ts';
import { missing } from '../support/programs.ts';
import { upstreamPrograms } from '../support/upstream.ts';
import { runcCommand, runcPrograms } from './fixture.ts';
import { brokerSuite } from './suite.ts';

describe.for([
  ['Pinnace', runcPrograms, runcCommand],
  ['real Kubernetes', upstreamPrograms.node, () => upstreamCommand('node')],
])('the broker on %s', ([, programs, commandIn]) => {
  const reason = missing(...programs);
  describe.skipIf(reason)(reason ?? 'with a node', () => {
    let target;
    beforeAll(async () => {
      const folder = await mkdtemp(join(tmpdir(), 'broker-'));
      const cluster = await startClusterProcess(await commandIn(folder));
      target = { folder, client: await connect({ kubeconfig: cluster.kubeconfigPath }) };
      return async () => {
        await cluster.stop();
        await rm(folder, { recursive: true, force: true });
      };
    });
    brokerSuite(() => target);
  });
});
