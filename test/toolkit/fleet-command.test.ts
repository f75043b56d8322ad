import { writeFile } from 'node:fs/promises';
import { expect } from 'vitest';
import { ConfigMap } from '../../src/client/index.ts';
import { startCluster } from '../../src/cluster/index.ts';
import { cliTest as test } from '../support/cli.ts';
import { serveOnLoopback } from '../support/faulty-proxy.ts';

test('every context is asked, and one that fails hides no other', async ({ home: { cli, kubeconfig } }) => {
  await using cluster = await startCluster({ runtime: 'none', controllers: 'none' });
  for (const namespace of ['default', 'kube-public'])
    await cluster.client.create(ConfigMap.of({ metadata: { name: 'web', namespace, labels: { in: namespace } } }));
  const config = await cluster.client.kubeconfig('east');
  const down = await serveOnLoopback((_, response) => response.writeHead(503).end('closed for today'));
  config.clusters?.push(...down.kubeconfig.clusters);
  config.contexts?.push(
    { name: 'west', context: { cluster: 'east', user: 'east', namespace: 'kube-public' } },
    { name: 'down', context: { cluster: 'test' } },
  );
  await writeFile(kubeconfig, JSON.stringify(config));

  const fleet = (...words: string[]) => cli('fleet', ...words, '--timeout', '1m');
  const [list, table, json, absent] = await Promise.all([
    fleet('list'),
    fleet('get', 'cm', '-A', '-l', 'in=default'),
    fleet('get', 'configmap/web', '--context', 'west', '-o', 'json'),
    fleet('get', 'configmaps', 'absent', '--context', 'east'),
  ]);
  expect(list.stdout).toMatch(
    /^NAME +STATUS.*\ndown +Failed +closed for today\neast +Connected +v1\.34.*\nwest +Connected/,
  );
  expect(table).toMatchObject({ code: 1, stderr: 'pinnace: down: closed for today\n' });
  expect(table.stdout).toMatch(/^CLUSTER +NAMESPACE +NAME +DATA +AGE\neast +default +web .*\nwest +default +web .*\n$/);
  expect(JSON.parse(json.stdout)).toMatchObject([
    { cluster: 'west', items: [{ kind: 'ConfigMap', metadata: { namespace: 'kube-public' } }] },
  ]);
  expect([json.code, absent.code, absent.stderr]).toEqual([0, 1, 'No resources found\n']);
});
