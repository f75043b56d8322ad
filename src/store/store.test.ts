import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { describeStore, put, silent } from '../../test/support/store-suite.ts';
import { LocalBackend, noJournal } from './local-backend.ts';
import { SqliteJournal } from './sqlite-journal.ts';
import { Store } from './store.ts';

function databasePath() {
  const folder = mkdtempSync(join(tmpdir(), 'store-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 'state.db');
}

const openSqlite = (path) => Store.open(new LocalBackend(new SqliteJournal(path)), silent);

describe('in memory', () => describeStore(() => new LocalBackend(noJournal)));

describe('on SQLite', () => {
  describeStore(() => new LocalBackend(new SqliteJournal(databasePath())));

  test('a restart keeps every object, and the revision of a last deletion', async () => {
    const path = databasePath();
    const first = await openSqlite(path);
    const kept = await put(first, 'a/kept', 0, { big: 2n ** 62n, text: 'nul \0 and \ud800' });
    const { revision } = await put(first, 'a/gone', 0);
    const deletion = await first.write({ collection: 'things', key: 'a/gone', object: undefined, expected: revision });
    await first.close();

    const second = await openSqlite(path);
    expect(second.list('things').map(({ object }) => object)).toEqual([kept.entry.object]);
    expect((await put(second, 'a/new', 0)).revision).toBeGreaterThan(deletion.revision);
    expect(() => second.watch('things', kept.revision, () => {})).toThrow('too old resource version');
    await second.close();
  });

  test('a damaged file is reported and left as it is', async () => {
    const path = databasePath();
    const damaged = 'not a database'.repeat(500);
    writeFileSync(path, damaged);
    await expect(openSqlite(path)).rejects.toThrow(`cannot read the database ${path}: file is not a database`);
    expect(readFileSync(path, 'utf8')).toBe(damaged);
  });
});

describe('a journal', () => {
  test('shows a write to nobody until it is durable, and those that arrive meanwhile share one commit', async () => {
    const syncs = [];
    const append = (commits) => new Promise((finish) => syncs.push({ size: commits.length, finish }));
    const store = await Store.open(new LocalBackend({ ...noJournal, append }), silent);
    const first = put(store, 'a', 0);
    await expect.poll(() => syncs.length).toBe(1);
    const others = Promise.all([put(store, 'b', 0), put(store, 'c', 0)]);
    expect(store.list('things')).toEqual([]);

    syncs[0].finish();
    await first;
    expect(store.list('things').map(({ key }) => key)).toEqual(['a']);
    await expect.poll(() => syncs.map(({ size }) => size)).toEqual([1, 2]);
    syncs[1].finish();
    await others;
  });

  test('that fails loses only the failed write', async () => {
    let failure = new Error('disk full');
    const append = () => (failure ? Promise.reject(failure) : Promise.resolve());
    const store = await Store.open(new LocalBackend({ ...noJournal, append }), silent);
    await expect(put(store, 'a', 0)).rejects.toThrow('disk full');
    expect(store.get('things', 'a')).toBeUndefined();
    failure = undefined;
    expect(await put(store, 'a', 0)).toBeDefined();
  });
});
