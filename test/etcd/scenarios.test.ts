import { afterAll, beforeAll, describe, test } from 'vitest';
import { pinnaceCommand } from '../../tools/lib/cluster-process.ts';
import { sized } from '../faults/form.ts';
import { startEtcd, type TestEtcd } from '../support/etcd.ts';
import { missing } from '../support/programs.ts';
import { expectScenarioToAgree, scenariosIn } from '../support/scenarios.ts';

const few = ['deployments', 'custom-resources', 'watch'].map((name) => `control-plane/${name}`);

describe.skipIf(missing('etcd', 'kubectl', 'helm', 'curl'))('on three members of etcd, with TLS', () => {
  let etcd: TestEtcd;
  beforeAll(async () => void (etcd = await startEtcd({ members: 3, tls: true })));
  afterAll(() => etcd.stop());

  test.for(sized(few, scenariosIn('control-plane')))('%s prints what it does on real Kubernetes', (name) => {
    const { caFile, certFile, keyFile } = etcd.files;
    const store = `--store ${etcd.url}/${name.replace('/', '-')} --etcd-cafile ${caFile} --etcd-certfile ${certFile} --etcd-keyfile ${keyFile}`;
    return expectScenarioToAgree(pinnaceCommand(`--runtime none ${store}`), name);
  });
});
