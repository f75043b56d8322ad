import { expect, onTestFinished } from 'vitest';
import { type Client, ConfigMap } from '../../src/client/index.ts';
import { Manager } from '../../src/reconcile/index.ts';
import { eventually } from '../support/eventually.ts';
import { type Fault, startFaultyProxy } from '../support/faulty-proxy.ts';
import { recordingLog } from '../support/recording-log.ts';
import { type Target, targetTest } from './target.ts';

const map = (name: string) => ConfigMap.of({ metadata: { name } });

interface Trouble {
  readonly open: 'stall' | 'cut';
  readonly watch?: Fault[];
  readonly list?: Fault[];
}

const troubles: Record<string, Trouble> = {
  'a cut': { open: 'cut' },
  'a silent connection': { open: 'stall' },
  'a connection that is never answered': { open: 'cut', watch: ['stall'] },
  'half an event': { open: 'cut', watch: ['truncate'] },
  '429 and 500': { open: 'cut', watch: [429, 500] },
  'a 410 status': { open: 'cut', watch: [410] },
  'a 410 event, and then lists that fail': { open: 'cut', watch: ['expire'], list: [500, 'truncate', 429] },
};

async function changeAll(client: Client) {
  await client.delete(map('deleted'));
  await client.delete(map('replaced'));
  await client.create(map('replaced'));
  await client.patch(map('changed'), { data: { key: 'new' } });
  await client.create(map('added'));
}

export function faultsSuite(target: Target) {
  const test = targetTest(target);

  test.for(Object.entries(troubles))('a cache ends equal to the server after %s', async ([, trouble], { client }) => {
    const { open, watch = [], list = [] } = trouble;
    for (const name of ['kept', 'changed', 'deleted', 'replaced']) await client.create(map(name));
    const proxy = await startFaultyProxy(client);
    const isSilent = [open, ...watch].includes('stall');
    const watchSilenceMs = isSilent ? 1000 : undefined;
    await using manager = new Manager(await proxy.connect({ watchSilenceMs }), {
      name: 'test',
      namespace: client.namespace,
      log: recordingLog(),
    });
    const informer = manager.informers.of(ConfigMap);
    await eventually(() => expect(proxy.watches.size).toBe(1));
    const heard: string[] = [];
    informer.onChange(({ type, object }) => heard.push(`${type} ${object.metadata.name}`));
    heard.length = 0;

    proxy.disturb('stall');
    await changeAll(client);
    proxy.faults.watch.push(...watch);
    proxy.faults.list.push(...list);
    if (open === 'cut') proxy.disturb('cut');
    const truth = await client.list(ConfigMap);
    await eventually(() => expect(new Set(informer.list())).toEqual(new Set(truth)));

    expect(heard.sort()).toEqual([
      'added added',
      'added replaced',
      'deleted deleted',
      'deleted replaced',
      'modified changed',
    ]);
    const hadToList = watch.includes(410) || watch.includes('expire');
    expect(proxy.counts.list).toBe(1 + Number(hadToList) + list.length);
    // A healthy watch that is merely quiet is opened anew too, as often as time allows.
    if (!isSilent) expect(proxy.counts.watch).toBeLessThanOrEqual(2 + watch.length);
  });

  test('a watch loop goes through faults, and misses and repeats nothing', async ({ client }) => {
    const proxy = await startFaultyProxy(client);
    const watcher = await proxy.connect({ namespace: client.namespace });
    onTestFinished(() => watcher.close());
    proxy.faults.watch.push(500, 'truncate');
    await client.create(map('m0'));
    const names: string[] = [];
    for await (const { object } of watcher.watch(ConfigMap)) {
      if (names.push(object.metadata.name) === 4) break;
      proxy.disturb('cut');
      await client.create(map(`m${names.length}`));
    }
    expect(names).toEqual(['m0', 'm1', 'm2', 'm3']);
    expect(proxy.counts.list).toBe(1);
    await eventually(() => expect(proxy.watches.size).toBe(0));

    proxy.faults.watch.push('expire');
    await expect(watcher.watch(ConfigMap, { resourceVersion: '1' }).next()).rejects.toMatchObject({
      reason: 'Expired',
    });
  });
}
