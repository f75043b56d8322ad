// The toolkit is for any cluster, so one suite runs on Pinnace and on real Kubernetes.
import { afterAll, beforeAll, describe } from 'vitest';
import { startCluster } from '../../src/cluster/index.ts';
import { missing } from '../support/programs.ts';
import { startUpstream, upstreamPrograms } from '../support/upstream.ts';
import { clientSuite } from './client-suite.ts';
import { faultsSuite } from './faults-suite.ts';
import { fleetSuite } from './fleet-suite.ts';
import { reconcileSuite } from './reconcile-suite.ts';

function toolkitSuite(start: () => Promise<{ kubeconfigPath: string; stop(): Promise<void> }>) {
  let cluster: Awaited<ReturnType<typeof start>>;
  beforeAll(async () => void (cluster = await start()));
  afterAll(() => cluster.stop());
  const target = () => cluster;
  describe('client', () => clientSuite(target));
  describe('faults', () => faultsSuite(target));
  describe('reconcile', () => reconcileSuite(target));
  describe('fleet', () => fleetSuite(target));
}

describe('on Pinnace', () => toolkitSuite(() => startCluster({ runtime: 'none', controllers: 'none' })));

describe.skipIf(missing(...upstreamPrograms.api))('on real Kubernetes (needs kube-apiserver and etcd)', () =>
  toolkitSuite(() => startUpstream('api')),
);
