import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { folderTest as test } from '../../test/support/folder.ts';
import { configMap, objectOf, podSpec, widget, widgetDefinition, yamlOf } from '../../test/support/manifests.ts';
import { pinnace, run } from '../../test/support/programs.ts';
import { ConfigMap, Pod } from '../api/generated/core-v1.ts';
import { kindOf } from '../api/kind.ts';
import { connect } from '../client/connect.ts';
import { startCluster } from './start-cluster.ts';

test('manifests are there when the cluster is ready, and are applied again at the next start', async ({ folder }) => {
  const [file, dataDir] = [join(folder, 'all.yaml'), join(folder, 'data')];
  const pod = objectOf('v1', 'Pod', 'bare', { metadata: { namespace: 'shop' }, spec: podSpec() });
  for (const size of [1, 2]) {
    const made = widget('up.example', 'a', { size });
    writeFileSync(file, yamlOf(pod, made, widgetDefinition('up.example'), objectOf('v1', 'Namespace', 'shop')));
    await using cluster = await startCluster({ filename: [file], dataDir });
    expect(await cluster.client.list(Pod, { namespace: 'shop' })).toHaveLength(1);
    expect((await cluster.client.get(kindOf(made), 'a')).spec).toEqual({ size });
  }
});

test('up -f takes a pipe into the background, and does not start on a bad manifest', async ({ folder }) => {
  const kubeconfig = join(folder, 'config');
  const cli = (words, input = '') =>
    run(process.execPath, [pinnace, ...words], { env: { PINNACE_HOME: folder }, input });
  const up = (input) => cli(['up', '--detach', '--runtime', 'none', '--kubeconfig', kubeconfig, '-f', '-'], input);
  await expect(up(yamlOf(configMap('a', { size: 1 })))).rejects.toThrow('standard input, document 1, line 4');
  expect(existsSync(kubeconfig)).toBe(false);
  await up(yamlOf(configMap('a', { size: '1' })));
  try {
    expect((await (await connect({ kubeconfig })).get(ConfigMap, 'a')).data).toEqual({ size: '1' });
  } finally {
    await cli(['down']);
  }
});
