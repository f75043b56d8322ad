import { expect } from 'vitest';
import { formatYaml } from '../../src/api/yaml.ts';
import { ConfigMap, Event, Secret } from '../../src/client/index.ts';
import { Fleet, fromConfigMaps, fromSecrets } from '../../src/fleet/index.ts';
import { eventually } from '../support/eventually.ts';
import { serveOnLoopback } from '../support/faulty-proxy.ts';
import { pinnace, run } from '../support/programs.ts';
import { recordingLog } from '../support/recording-log.ts';
import { type Target, targetTest } from './target.ts';

const namesIn = (members: { name: string }[]) => members.map(({ name }) => name);
const slowMachine = { timeoutMs: 60_000 };

export function fleetSuite(target: Target) {
  const test = targetTest(target);

  test.for([
    ['ConfigMaps', ConfigMap, fromConfigMaps, String],
    ['Secrets', Secret, fromSecrets, btoa],
  ] as const)('members follow the %s of a hub', async ([, kind, from, encode], { client }) => {
    const good = formatYaml(await client.kubeconfig());
    const store = (name: string, data: Record<string, string>) => {
      const encoded = Object.fromEntries(Object.entries(data).map(([key, text]) => [key, encode(text)]));
      return client.apply(kind.of({ metadata: { name }, data: encoded }));
    };
    await store('east', { 'kubeconfig.yaml': good });
    await store('off', { 'kubeconfig.yaml': good, status: 'false' });
    await store('unrelated', { colour: 'red' });
    await store('broken', { 'kubeconfig.yaml': 'clusters: 3' });
    await using fleet = new Fleet({ ...slowMachine, source: from(client), refreshMs: 0, log: recordingLog() });
    await fleet.start();
    expect(namesIn(fleet.getAll())).toEqual(['east']);
    expect(fleet.failures.get('broken')?.message).toMatch(/"kubeconfig.yaml" of the \w+ \S+\/broken.*"clusters"/);

    await store('off', { 'kubeconfig.yaml': good, status: 'True' });
    await store('broken', { 'kubeconfig.yaml': good });
    await client.delete(kind, 'east');
    await eventually(() => expect(namesIn(fleet.getAllConnected())).toEqual(['broken', 'off']));
    expect(fleet.failures.size).toBe(0);
  });

  test('one reconciler serves the members that answer, beside one that never does', async ({ client }) => {
    const dead = await serveOnLoopback(() => {});
    const { kubeconfigPath } = target();
    const source = () => [
      { name: 'dead', kubeconfig: dead.kubeconfig },
      { name: 'live', kubeconfig: kubeconfigPath },
    ];
    await using fleet = new Fleet({ ...slowMachine, source, namespace: client.namespace, log: recordingLog() });
    fleet.controller(
      {
        name: 'stamp',
        async reconcile(request, member) {
          const stamped = await member.client.patch(ConfigMap, request, { data: { cluster: request.cluster } });
          member.events.normal(stamped, 'Stamped', 'it knows its cluster');
        },
      },
      (controller) => controller.for(ConfigMap),
    );
    await fleet.start();
    await client.create(ConfigMap.of({ metadata: { name: 'a' } }));
    await eventually(async () => expect(await client.list(Event)).toMatchObject([{ source: { component: 'live' } }]));
    expect((await client.get(ConfigMap, 'a')).data).toEqual({ cluster: 'live' });
    await eventually(() => expect(namesIn(fleet.getAllConnected())).toEqual(['live']));
    expect([fleet.hasSynced, fleet.getWithName('live').hasSynced]).toEqual([false, true]);
  });

  test("pinnace fleet get prints the server's own columns", async ({ client }) => {
    await client.create(ConfigMap.of({ metadata: { name: 'a' }, data: { key: '1' } }));
    const words = ['fleet', 'get', 'cm', '-n', client.namespace, '--timeout', '1m'];
    const table = await run(process.execPath, [pinnace, ...words], { env: { KUBECONFIG: target().kubeconfigPath } });
    expect(table).toMatch(/^CLUSTER +NAME +DATA +AGE\n\S+ +a +1 +\d+s\n$/);
  });
}
