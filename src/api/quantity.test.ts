import fc from 'fast-check';
import { expect, test } from 'vitest';
import { addQuantities, formatQuantity, millisOf, parseQuantity, unitsOf } from './quantity.ts';

test.for([
  ['1000m', '1'],
  ['0.5', '500m'],
  ['1.5Gi', '1536Mi'],
  ['1024Ki', '1Mi'],
  ['1000', '1k'],
  ['0.1Ki', '102400m'],
  ['12e6', '12e6'],
  ['1.2E4', '12e3'],
  ['0.0000000001', '1n'],
  ['-1.5', '-1500m'],
  ['0Gi', '0'],
  ['1500Mi', '1500Mi'],
])('%s is written %s', ([given, canonical]) => {
  expect(formatQuantity(parseQuantity(given))).toBe(canonical);
});

test.for(['', '1 Gi', '1gi', '1KB', '1e', '1.2.3', '1e99999'])('%j is no quantity', (text) => {
  expect(parseQuantity(text)).toBeUndefined();
});

test('units round up, and a sum is written like its first term', () => {
  expect([unitsOf('1500m'), millisOf('1u'), addQuantities('1Gi', '512Mi'), addQuantities(undefined, '1Gi')]).toEqual([
    2,
    1,
    '1536Mi',
    '1Gi',
  ]);
});

test('writing loses nothing', () => {
  const text = fc.stringMatching(/^-?\d{1,6}(\.\d{1,4})?([KMGT]i|[numkMGTP]|e-?\d)?$/);
  fc.assert(
    fc.property(text, (given) => {
      const quantity = parseQuantity(given);
      expect(parseQuantity(formatQuantity(quantity)).nanos).toBe(quantity.nanos);
    }),
    { seed: 1, numRuns: 500 },
  );
});
