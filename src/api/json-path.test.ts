import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PinnaceError } from '../base/errors.ts';
import { parseJsonPath } from './json-path.ts';

const object = {
  labels: { 'a.b/c': 'dotted' },
  ports: [80, 443, 8080],
  conditions: [
    { type: 'Ready', status: 'True', age: 3 },
    { type: 'Stale (old)', status: 'False', age: 9, reason: 'Late' },
  ],
};

test.each([
  ['.ports[0]', [80]],
  ['.ports[-1]', [8080]],
  ['.ports[1:]', [443, 8080]],
  ['.ports[::2]', [80, 8080]],
  ['.ports[0,2]', [80, 8080]],
  ['.ports[7]', []],
  ['.conditions[*].type', ['Ready', 'Stale (old)']],
  ['.conditions[?(@.type=="Ready")].status', ['True']],
  [".conditions[?(@.type == 'Stale (old)')].age", [9]],
  ['.conditions[?(@.age<5)].type', ['Ready']],
  ['.conditions[?(@.reason)].reason', ['Late']],
  [String.raw`.labels.a\.b/c`, ['dotted']],
  [String.raw`.labels['a\.b/c']`, ['dotted']],
  ['.labels.*', ['dotted']],
  ['..age', [3, 9]],
  ['.missing.deeper', []],
  ['.constructor', []],
])('%s selects %j', (path, selected) => {
  expect(parseJsonPath(path)(object)).toEqual(selected);
});

test.each(['.ports[0', '.ports[a]', '.conditions[?(@.age=<5)]'])('%s is refused', (path) => {
  expect(() => parseJsonPath(path)).toThrow(PinnaceError);
});

test('any text selects values, or is refused with a reason', () => {
  const piece = fc.constantFrom(...Array.from(`.[]?()@*:,'"=<\\ 0-`), 'ports', 'conditions');
  const isHandled = (path: string) => {
    try {
      return Array.isArray(parseJsonPath(path)(object));
    } catch (error) {
      return error instanceof PinnaceError;
    }
  };
  fc.assert(fc.property(fc.string({ unit: piece }), isHandled), { seed: 1, numRuns: 1000 });
});
