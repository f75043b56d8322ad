// Two servers, three etcd members and two joined nodes, which lose one of each in turn.
import { expect, onTestFailed } from 'vitest';
import { Deployment } from '../../src/api/generated/apps-v1.ts';
import { Lease } from '../../src/api/generated/coordination-v1.ts';
import { Node, Pod, Service } from '../../src/api/generated/core-v1.ts';
import { EndpointSlice } from '../../src/api/generated/discovery-v1.ts';
import { isPodReady } from '../../src/api/pods.ts';
import { connect } from '../../src/client/connect.ts';
import { startEtcd } from '../support/etcd.ts';
import { folderTest as test } from '../support/folder.ts';
import { connectHosts } from '../support/hosts.ts';
import { needs } from '../support/programs.ts';
import { testImage, writeTestImage } from '../support/test-image.ts';

const patiently = { timeout: 120_000, interval: 500 };
const matchLabels = { app: 'web' };

/** It leaves a lost node at once, where the default is five minutes. */
const web = Deployment.of({
  metadata: { name: 'web' },
  spec: {
    replicas: 2,
    selector: { matchLabels },
    template: {
      metadata: { labels: matchLabels },
      spec: {
        terminationGracePeriodSeconds: 1,
        tolerations: [{ key: 'node.kubernetes.io/unreachable', effect: 'NoExecute', tolerationSeconds: 0 }],
        topologySpreadConstraints: [
          {
            maxSkew: 1,
            topologyKey: 'kubernetes.io/hostname',
            whenUnsatisfiable: 'ScheduleAnyway',
            labelSelector: { matchLabels },
          },
        ],
        containers: [
          { name: 'web', image: testImage, command: ['sh', '-c', 'hostname >/www/index.html; exec httpd -f -h /www'] },
        ],
      },
    },
  },
});

/** Asks the Service by name for ever, and logs who answered. */
const caller = Pod.of({
  metadata: { name: 'caller' },
  spec: {
    nodeName: 'left',
    terminationGracePeriodSeconds: 0,
    containers: [
      {
        name: 'caller',
        image: testImage,
        command: ['sh', '-c', 'while sleep 0.3; do timeout 3 wget -q -O - web 2>/dev/null || echo failed; done'],
      },
    ],
  },
});

test(
  'a Service keeps answering while a server, a member of etcd and a node are lost in turn',
  { timeout: 420_000 },
  async ({ folder, skip }) => {
    needs({ skip }, 'sandbox', 'runc', 'busybox', 'nft', 'etcd');
    const lan = await connectHosts('198.51.100', 4, folder);
    const etcd = await startEtcd({ members: 3, host: lan.ownAddress });
    await using _ = { [Symbol.asyncDispose]: () => lan.remove().then(etcd.stop) };
    const [first, second, left, right] = lan.hosts;
    onTestFailed(() => lan.hosts.forEach(({ address, output }) => console.error(address, output.slice(-3000))));

    // The first server leads, and is the only one that the nodes are told of.
    for (const server of [first, second])
      await server.start('up', '--runtime=none', '--port=6443', `--store=${etcd.url}`);
    const [token, image] = [(await second.pinnace('token', 'create')).trim(), await writeTestImage(folder)];
    for (const [name, host] of Object.entries({ left, right }))
      await host.start('join', `${first.address}:6443`, `--token=${token}`, `--node-name=${name}`, `--image=${image}`);
    using client = await connect({
      kubeconfig: `${second.dataDir}/kubeconfig`,
      server: `https://${second.address}:6443`,
    });
    const leader = async () =>
      (await client.get(Lease, { namespace: 'kube-system', name: 'kube-controller-manager' })).spec.holderIdentity;
    const firstLeader = await leader();

    const readyPods = async () =>
      (await client.list(Pod, { labelSelector: 'app=web' })).filter(
        (pod) => isPodReady(pod) && !pod.metadata.deletionTimestamp,
      );
    const places = async () => (await readyPods()).map(({ spec }) => spec.nodeName).sort();
    const answers = async () => {
      const lines: string[] = [];
      for await (const line of client.logs('caller')) lines.push(line);
      return lines;
    };
    /** Resolves when so many replicas have all answered, and then ten calls in a row. It gives the answers since the call. */
    async function served(replicas: number, from?: number) {
      const start = from ?? (await answers()).length;
      await expect.poll(async () => (await readyPods()).length, patiently).toBe(replicas);
      const names = (await readyPods()).map(({ metadata }) => metadata.name);
      const isServed = (lines: string[]) =>
        names.every((name) => lines.includes(name)) && lines.length >= 10 && !lines.slice(-10).includes('failed');
      await expect.poll(async () => isServed((await answers()).slice(start)), patiently).toBe(true);
      return (await answers()).slice(start);
    }

    await client.create(
      Service.of({ metadata: { name: 'web' }, spec: { selector: matchLabels, ports: [{ port: 80 }] } }),
    );
    await client.create(web);
    await expect.poll(places, patiently).toEqual(['left', 'right']);
    await client.create(caller);
    await expect.poll(async () => isPodReady(await client.get(Pod, 'caller')), patiently).toBe(true);
    await served(2);
    const calm = (await answers()).length;

    // A new replica that answers needs the controllers, the scheduler, a node and the caller's rules to work again.
    const grow = (replicas: number) =>
      expect.poll(() => client.scale(web, replicas).then(() => true), patiently).toBe(true);
    await first.vanish();
    await grow(3);
    await served(3);
    expect(await leader()).not.toBe(firstLeader);

    await etcd.members[0].kill();
    await grow(4);
    expect(await served(4, calm)).not.toContain('failed');
    expect((await client.list(Node)).flatMap(({ spec }) => spec.taints ?? [])).toEqual([]);

    // Until the node counts as lost, the calls that go to its pods fail, and the others succeed.
    const before = (await answers()).length;
    await right.vanish();
    await expect
      .poll(async () => (await answers()).slice(before).filter((line) => line !== 'failed').length, patiently)
      .toBeGreaterThan(1);
    await expect.poll(places, patiently).toEqual(['left', 'left', 'left', 'left']);
    await served(4);
    const [slice] = await client.list(EndpointSlice, { labelSelector: 'kubernetes.io/service-name=web' });
    expect(
      slice.endpoints?.filter(({ conditions }) => conditions?.ready).map(({ nodeName }) => nodeName),
    ).not.toContain('right');
    expect((await client.exec('caller', ['hostname'])).stdout).toBe('caller\n');
  },
);
