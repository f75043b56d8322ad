import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { seededRandom } from '../../src/base/random.ts';
import { until } from '../../tools/lib/until.ts';
import { longTest, report, seed, sized } from './form.ts';
import { configMaps, startServer } from './server-process.ts';

const [writers, namesEach, kills] = [16, 20, sized(4, 100)];

test(`kill -9 under ${writers} writers loses no acknowledged write, and uses no revision twice`, longTest, async () => {
  const server = await startServer();
  const random = seededRandom(seed);
  /** By name, as `value@revision`. */
  let acknowledged = new Map<string, string>();
  /** What the writes that got no answer would leave: a value, or undefined for a deletion. */
  const unanswered = new Map<string, string | undefined>();
  const revisions = new Set<number>();
  const totals = { kills, acknowledged: 0, unanswered: 0, unansweredButStored: 0 };
  let highestBeforeKill = 0;
  const stateOf = ({ data, metadata }) => `${data.value}@${metadata.resourceVersion}`;

  function claim(revision: number) {
    if (revisions.has(revision) || revision <= highestBeforeKill)
      throw new Error(`revision ${revision} was used again`);
    revisions.add(revision);
  }

  async function write(writer: number, round: number) {
    const choose = seededRandom(`${seed} ${round} ${writer}`);
    for (let step = 0; ; step++) {
      const name = `w${writer}-${Math.floor(choose() * namesEach)}`;
      const method = acknowledged.has(name) ? (choose() < 0.3 ? 'DELETE' : 'PUT') : 'POST';
      const value = method === 'DELETE' ? undefined : `${round}.${step}`;
      const body = value && { metadata: { name }, data: { value, padding: 'x'.repeat(choose() * 8000) } };
      unanswered.set(name, value);
      const reply = await server.http
        .send(method, method === 'POST' ? configMaps : `${configMaps}/${name}`, body)
        .catch(() => {});
      if (!reply?.text.endsWith('\n')) return;
      if (reply.status >= 300) throw new Error(`${method} ${name}: ${reply.text}`);
      unanswered.delete(name);
      totals.acknowledged++;
      if (!value) acknowledged.delete(name);
      else {
        acknowledged.set(name, stateOf(reply.json));
        claim(Number(reply.json.metadata.resourceVersion));
      }
    }
  }

  for (let round = 0; round < kills; round++) {
    const before = totals.acknowledged;
    const writing = Promise.allSettled(Array.from({ length: writers }, (_, writer) => write(writer, round)));
    await until('writes', () => totals.acknowledged > before + writers);
    await sleep(random() * 500);
    await server.kill();
    expect((await writing).flatMap(({ reason }) => reason ?? [])).toEqual([]);
    await server.start();

    const { items, metadata } = (await server.http.must('GET', configMaps)).json;
    const stored = new Map<string, string>(items.map((item) => [item.metadata.name, stateOf(item)]));
    for (const name of new Set([...stored.keys(), ...acknowledged.keys()])) {
      if (stored.get(name) === acknowledged.get(name)) continue;
      const [value, revision] = stored.get(name)?.split('@') ?? [];
      expect(unanswered.has(name) && unanswered.get(name) === value, `${name} after kill ${round}`).toBe(true);
      if (revision) claim(Number(revision));
      totals.unansweredButStored++;
    }
    highestBeforeKill = Number(metadata.resourceVersion);
    expect([...revisions].filter((revision) => revision > highestBeforeKill)).toEqual([]);
    totals.unanswered += unanswered.size;
    unanswered.clear();
    acknowledged = stored;
  }
  report('kill -9', totals);
});
