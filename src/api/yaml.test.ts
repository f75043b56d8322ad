import { expect, test } from 'vitest';
import { formatYaml, parseYaml, parseYamlDocuments } from './yaml.ts';

test('scalars are read as Kubernetes reads them', () => {
  const text =
    '{mode: 0644, a: yes, b: off, time: 12:30, day: 2026-01-02, big: 9007199254740993, hex: 0x1f, version: 1.10.2}';
  expect(parseYaml(text)).toEqual({
    mode: 420,
    a: true,
    b: false,
    time: '12:30',
    day: '2026-01-02',
    big: 9007199254740993n,
    hex: 31,
    version: '1.10.2',
  });
});

test('a BOM, CRLF, comments, empty documents and merge keys change nothing', () => {
  const text =
    '\uFEFF# note\r\n---\r\n---\r\nbase: &base {a: 1}\r\nown:\r\n  <<: *base\r\n  text: |\r\n    one\r\n    two\r\n';
  expect(parseYamlDocuments(text)).toEqual([null, { base: { a: 1 }, own: { a: 1, text: 'one\ntwo\n' } }]);
});

test('text that looks like something else is still text after a round trip', () => {
  const value = JSON.parse('{"__proto__":"x","a":"off","b":"0644","c":"1_000","d":"# not a comment","e":"null"}');
  expect(JSON.stringify(parseYaml(formatYaml(value)))).toBe(JSON.stringify(value));
});

test('aliases cannot blow a small text up', () => {
  const levels = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`).join(',')}]`);
  expect(() => parseYaml(['a0: &a0 x', ...levels].join('\n'))).toThrow('too large');
});
