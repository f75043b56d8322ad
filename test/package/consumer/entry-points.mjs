// Uses the installed package as a module. It prints what it found, for the test to judge.
import { createRequire } from 'node:module';
import { startCluster } from 'pinnace';
import { ConfigMap, connect } from 'pinnace/client';

const require = createRequire(import.meta.url);
const names = Object.keys(require('pinnace/package.json').exports).filter((name) => name !== './package.json');
const entries = {};
for (const name of names.map((each) => each.replace('.', 'pinnace'))) {
  const exported = Object.entries(await import(name));
  entries[name] = exported.length > 0 && exported.every(([key, value]) => require(name)[key] === value);
}

// SQLite, TLS and the descriptions each need a file of the package.
const cluster = await startCluster({ dataDir: process.argv[2] });
const client = await connect({ kubeconfig: cluster.kubeconfigPath });
await client.create(ConfigMap.of({ metadata: { name: 'kept' } }));
const { components } = await client.request({ method: 'GET', path: '/openapi/v3/api/v1' });
await cluster.stop();
console.log(JSON.stringify({ entries, isDescribed: 'description' in components.schemas['io.k8s.api.core.v1.Pod'] }));
