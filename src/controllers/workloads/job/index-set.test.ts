import fc from 'fast-check';
import { expect, test } from 'vitest';
import { IndexSet } from './index-set.ts';

test('runs of three or more are written as ranges', () => {
  expect(String(IndexSet.parse('1,3,7', 20).with([4, 5, 8]))).toBe('1,3-5,7,8');
});

test('indexes beyond the completions are dropped, however wide the range', () => {
  expect(String(IndexSet.parse('0-2000000000,2100000000', 4))).toBe('0-3');
});

test('a set survives its text form, and its gaps are the rest', () => {
  const property = fc.property(fc.uniqueArray(fc.nat(29)), (indexes) => {
    const set = IndexSet.parse(String(IndexSet.parse('', 30).with(indexes)), 30);
    const all = Array.from({ length: 30 }, (_, index) => index);
    expect(set.size).toBe(indexes.length);
    expect(all.filter((index) => set.has(index))).toEqual(indexes.toSorted((a, b) => a - b));
    expect([...set.gaps(30)]).toEqual(all.filter((index) => !indexes.includes(index)));
  });
  fc.assert(property, { seed: 1 });
});
