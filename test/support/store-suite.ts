// What a store does on any backend.
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { createLog } from '../../src/base/log.ts';
import { Store } from '../../src/store/store.ts';

export const silent = createLog('error', () => {});

export function put(store, key, expected, data = {}, collection = 'things') {
  const [name, namespace] = key.split('/').reverse();
  return store.write({
    collection,
    key,
    expected,
    object: { apiVersion: 'v1', kind: 'Thing', metadata: { name, namespace }, data },
  });
}

export function describeStore(newBackend) {
  async function open(limits?) {
    const store = await Store.open(await newBackend(), silent, limits);
    onTestFinished(() => store.close());
    return store;
  }

  test('a write is a compare-and-swap on a revision', async () => {
    const store = await open();
    const first = await put(store, 'a/x', 0);
    expect(first.entry.object.metadata.resourceVersion).toBe(String(first.revision));
    expect(await put(store, 'a/x', 0)).toBeUndefined();
    const second = await put(store, 'a/x', first.revision, { n: 2 });
    expect(await put(store, 'a/x', first.revision)).toBeUndefined();
    expect(store.get('things', 'a/x').json).toBe(second.entry.json);
  });

  test('of concurrent writes to one key exactly one wins, and the losers can read it', async () => {
    const store = await open();
    const attempt = async (n) => ((await put(store, 'x', 0, { n })) ? 'won' : store.get('things', 'x').object.kind);
    const results = await Promise.all(Array.from({ length: 8 }, (_, n) => attempt(n)));
    expect(results.toSorted()).toEqual([...Array(7).fill('Thing'), 'won']);
  });

  test('history is bounded, and a quiet collection keeps its own', async () => {
    const store = await open({ changes: 3, bytes: Infinity });
    const quiet = await put(store, 'q', 0, {}, 'others');
    for (const key of 'abcde') await put(store, key, 0);
    expect(() => store.watch('things', quiet.revision, () => {})).toThrow(
      expect.objectContaining({ reason: 'Expired', code: 410 }),
    );
    expect(store.list('others', '', quiet.revision)).toHaveLength(1);
  });

  test('every past revision lists and watches as a simple model does', async () => {
    const store = await open();
    const step = fc.record({ key: fc.constantFrom('a/1', 'a/2', 'a-b/1', 'b/1'), remove: fc.boolean() });
    let round = 0;
    const property = fc.asyncProperty(fc.array(step, { maxLength: 12 }), async (steps) => {
      const collection = `things-${round++}`;
      const model = new Map();
      const moments = [{ revision: store.revision, state: [] }];
      for (const { key, remove } of steps) {
        const expected = model.get(key) ?? 0;
        const deletes = remove && expected > 0;
        const { revision } = await (deletes
          ? store.write({ collection, key, expected })
          : put(store, key, expected, {}, collection));
        if (deletes) model.delete(key);
        else model.set(key, revision);
        moments.push({ revision, state: [...model].sort(([a], [b]) => (a < b ? -1 : 1)) });
      }
      for (const [index, { revision, state }] of moments.entries()) {
        const listed = (namespace) =>
          store.list(collection, namespace, revision).map((entry) => [entry.key, entry.revision]);
        expect(listed('')).toEqual(state);
        expect(listed('a')).toEqual(state.filter(([key]) => key.startsWith('a/')));
        const seen = [];
        store.watch(collection, revision, (change) => seen.push(change.revision))();
        expect(seen).toEqual(moments.slice(index + 1).map((moment) => moment.revision));
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 25 });
  });
}
