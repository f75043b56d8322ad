import fc from 'fast-check';
import { expect, test } from 'vitest';
import { firstCommonIndex, parseIndexes } from './indexes.ts';

test.each(['1,1', '2,1', '3-3', '1-4,4', '10', '-1', '1,', 'a'])('"%s" names no indexes of ten', (text) => {
  expect(parseIndexes(text, 10)).toBeUndefined();
});

test('a range has its inner indexes in common with another list', () => {
  expect(firstCommonIndex(parseIndexes('0,2-6', 10) ?? [], parseIndexes('1,4', 10) ?? [])).toBe(4);
});

test('the first common index of two lists is the least that both have', () => {
  const indexes = fc.uniqueArray(fc.nat(30)).map((list) => list.sort((a, b) => a - b));
  const rangesOf = (list: number[]) => parseIndexes(list.join(','), 31) ?? [];
  const property = fc.property(indexes, indexes, (a, b) => {
    expect(firstCommonIndex(rangesOf(a), rangesOf(b))).toBe(a.find((index) => b.includes(index)));
  });
  fc.assert(property, { seed: 1 });
});
