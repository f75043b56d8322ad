import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { seededRandom } from '../../src/base/random.ts';
import { type Backend, startCluster } from '../../src/cluster/index.ts';
import { startEtcd } from '../support/etcd.ts';
import { needs } from '../support/programs.ts';
import { startRelay } from '../support/relay.ts';
import { longTest, report, seed, sized } from './form.ts';
import { violationIn } from './history/check.ts';
import { Recorder } from './history/record.ts';
import { startServer } from './server-process.ts';

function record(servers: { kubeconfigPath: string }[]) {
  const recorder = new Recorder(
    servers.map(({ kubeconfigPath }) => kubeconfigPath),
    seed,
  );
  onTestFinished(() => recorder.stop());
  return recorder;
}

async function expectToHold(what: string, recorder: Recorder, faults: number) {
  const { operations, watches } = await recorder.finish();
  expect(violationIn({ operations, watches })).toBeUndefined();
  const unanswered = operations.filter(({ outcome }) => outcome.is === 'unknown').length;
  const events = watches.reduce((sum, run) => sum + run.events.length, 0);
  expect(events).toBeGreaterThan(50);
  report(what, {
    faults,
    answered: recorder.answered,
    unanswered,
    events,
    resumes: recorder.resumes,
    lists: watches.length,
  });
}

test('a history on SQLite holds while the server is killed', longTest, async () => {
  const server = await startServer();
  const [recorder, kills] = [record([server]), sized(2, 30)];
  for (let round = 0; round < kills; round++) {
    await recorder.progress(sized(500, 2000));
    await server.kill();
    await server.start();
  }
  await recorder.progress(500);
  await expectToHold('history on SQLite', recorder, kills);
});

test('a history on etcd holds while members and servers are killed and cut off', longTest, async (context) => {
  needs(context, 'etcd');
  const etcd = await startEtcd({ members: 3, partitions: true });
  onTestFinished(etcd.stop);
  // Each server has its own ways to the members, and begins with another one.
  const ways = await Promise.all(
    [0, 1].map((first) => Promise.all([0, 1, 2].map((step) => startRelay(etcd.members[(first + step) % 3].address)))),
  );
  onTestFinished(() => ways.flat().forEach((relay) => relay.close()));
  const servers = await Promise.all(
    ways.map((relays) => startServer(`--store etcd://${relays.map(({ address }) => address).join()}`)),
  );
  const [recorder, random] = [record(servers), seededRandom(seed)];
  const anyOf = <T>(choices: T[]) => choices[Math.floor(random() * choices.length)];

  /** Each begins a fault, and gives what ends it. */
  const faults = {
    'kill a member': async (member = anyOf(etcd.members)) => (await member.kill(), () => member.start()),
    'freeze a member': async (member = anyOf(etcd.members)) => (member.freeze(), () => member.thaw()),
    'cut a member off from the others': async () => etcd.isolate(anyOf(etcd.members)),
    'kill a server': async (server = anyOf(servers)) => (await server.kill(), () => server.start()),
    async 'stall a server'(relays = anyOf(ways)) {
      for (const relay of relays) relay.stall();
      return () => relays.forEach((relay) => relay.mend());
    },
    async 'cut a server off, and compact'(relays = anyOf(ways)) {
      for (const relay of relays) relay.cut();
      await recorder.progress(100);
      await etcd.client.compact(await etcd.client.revision('any'));
      return () => relays.forEach((relay) => relay.mend());
    },
    async 'kill all members'() {
      await Promise.all(etcd.members.map((member) => member.kill()));
      for (const member of etcd.members) member.start();
      return () => {};
    },
  };
  const plan = Array.from({ length: sized(1, 8) }, () => Object.values(faults)).flat();
  for (const begin of plan) {
    await recorder.progress(sized(100, 500));
    const end = await begin();
    await Promise.all([recorder.progress(100), sleep(random() * sized(1000, 6000))]);
    await Promise.resolve(end());
  }
  await recorder.progress(200);
  await expectToHold('history on etcd', recorder, plan.length);
});

describe('the checker catches', () => {
  async function historyOf(clusters) {
    for (const cluster of clusters) onTestFinished(() => cluster.stop());
    const recorder = record(clusters);
    await recorder.progress(800);
    return recorder.finish({ awaitWatchers: false });
  }
  const start = (options) => startCluster({ runtime: 'none', controllers: 'none', ...options });
  const broken =
    (flaws: (backend: Backend) => Partial<Backend>) =>
    (backend: Backend): Backend => ({
      open: (replica) => backend.open(replica),
      write: (write) => backend.write(write),
      barrier: () => backend.barrier(),
      close: () => backend.close(),
      ...flaws(backend),
    });

  test('a store that loses one acknowledged write', async () => {
    let count = 0;
    const wrapStore = broken((backend) => ({
      open: (replica) =>
        backend.open({
          ...replica,
          apply: (commit) =>
            (commit.key.startsWith('default/k') && commit.entry && ++count === 30) || replica.apply(commit),
        }),
    }));
    expect(violationIn(await historyOf([await start({ wrapStore })]))).toMatch(
      /its condition|not linearizable|not the state|missed|no request/,
    );
  });

  test('a store that does not compare before it swaps', async () => {
    let revisionOf;
    const wrapStore = broken((backend) => ({
      open: (replica) => (({ revisionOf } = replica), backend.open(replica)),
      write: (write) =>
        sleep(2).then(() => backend.write({ ...write, expected: revisionOf(write.collection, write.key) })),
    }));
    expect(violationIn(await historyOf([await start({ wrapStore })]))).toMatch(/its condition|deleted|no request/);
  });

  test('servers on etcd that read without the barrier', async (context) => {
    needs(context, 'etcd');
    const etcd = await startEtcd();
    const relay = await startRelay(etcd.members[0].address);
    onTestFinished(() => etcd.stop().then(relay.close));
    const wrapStore = broken(() => ({ barrier: () => undefined }));
    const servers = [await start({ store: etcd.url }), await start({ store: `etcd://${relay.address}`, wrapStore })];
    let ticks = 0;
    const lagging = setInterval(() => (ticks++ % 2 ? relay.stall() : relay.mend()), 30);
    onTestFinished(() => clearInterval(lagging));
    expect(violationIn(await historyOf(servers))).toMatch('not linearizable');
  });

  test('a watch that drops, repeats or swaps an event, and a revision that is used twice', async () => {
    const history = await historyOf([await start({})]);
    const after = (tamper) => {
      const copy = structuredClone(history);
      tamper(copy.watches[0].events);
      return violationIn(copy);
    };
    expect(after(() => {})).toBeUndefined();
    expect(after((events) => events.splice(9, 1))).toMatch('a watch missed a change');
    expect(after((events) => events.splice(9, 0, events[9]))).toMatch('a watch is out of order');
    expect(after((events) => events.splice(9, 2, events[10], events[9]))).toMatch('a watch is out of order');
    expect(after((events) => (events[9].revision = events[8].revision))).toMatch('a revision was used twice');
  });
});
