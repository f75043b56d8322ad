import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseSharedList } from './shared-list.ts';

test('a list is read as JSON reads it, whatever looks like a field set or like its end', () => {
  const text = fc.constantFrom('f:a', '.', 'fieldsV1', 'x"fieldsV1', '}}]', '}},{', '},"ab', '"fieldsV1":{}}]', '\\');
  const { set } = fc.letrec((tie) => ({
    set: fc.dictionary(text, fc.oneof({ maxDepth: 2 }, fc.constant({}), tie('set')), { maxKeys: 2 }),
  }));
  const entry = fc.record({ manager: text, fieldsV1: set, subresource: text }, { requiredKeys: [] });
  const item = fc.record(
    { metadata: fc.record({ managedFields: fc.array(entry, { maxLength: 2 }) }), spec: set },
    { requiredKeys: ['metadata'] },
  );
  fc.assert(
    fc.property(fc.option(fc.array(item, { maxLength: 3 })), (items) => {
      const list = JSON.stringify({ items });
      expect(JSON.stringify(parseSharedList(list))).toBe(list);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('equal field sets are one object', () => {
  const item = { metadata: { managedFields: [{ fieldsV1: { 'f:data': {} } }] } };
  const { items } = parseSharedList(JSON.stringify({ items: [item, item] })) as { items: (typeof item)[] };
  expect(items[0].metadata.managedFields[0].fieldsV1).toBe(items[1].metadata.managedFields[0].fieldsV1);
});
