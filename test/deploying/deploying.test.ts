// Releases, applications and `why` must do the same on Pinnace and on real Kubernetes. Each cluster starts once.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, test, vi } from 'vitest';
import { connect } from '../../src/client/connect.ts';
import { startClusterProcess, upstreamCommand } from '../../tools/lib/cluster-process.ts';
import { missing } from '../support/programs.ts';
import { upstreamPrograms } from '../support/upstream.ts';
import { liveAsApplication } from './application.ts';
import { brokerSuite } from './broker-suite.ts';
import { commandSuite } from './command-suite.ts';
import { runcCommand, runcPrograms, type Target } from './fixture.ts';
import { helmSuite } from './helm-suite.ts';
import { resourceSuite } from './resource-suite.ts';
import { whySuite } from './why-suite.ts';

const suites = {
  broker: brokerSuite,
  commands: commandSuite,
  resources: resourceSuite,
  helm: helmSuite,
  why: whySuite,
};

// The cases mostly wait for a node.
vi.setConfig({ maxConcurrency: 12 });

describe.for([
  ['Pinnace', runcPrograms, runcCommand],
  ['real Kubernetes', upstreamPrograms.node, () => upstreamCommand('node')],
])('on %s', ([cluster, programs, commandIn]) => {
  const reason = missing(...(programs as string[]), 'helm');
  describe.skipIf(reason)(reason ?? 'with a node', () => {
    let target: Target;
    beforeAll(async () => {
      const folder = await mkdtemp(join(tmpdir(), 'deploying-'));
      const running = await startClusterProcess(await commandIn(folder));
      const kubeconfig = running.kubeconfigPath;
      target = { folder, kubeconfig, client: await connect({ kubeconfig, onWarning: () => {} }) };
      return async () => {
        await running.stop();
        await rm(folder, { recursive: true, force: true });
      };
    });
    if (cluster === 'Pinnace') {
      test.concurrent('an application is deployed, exposed, fetched, scaled, watched and removed', ({ expect }) =>
        liveAsApplication(target, expect));
    }
    for (const [name, suite] of Object.entries(suites)) describe.concurrent(name, () => suite(() => target));
  });
});
