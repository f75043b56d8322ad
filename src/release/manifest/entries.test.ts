import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { folderTest } from '../../../test/support/folder.ts';
import { configMap, yamlOf } from '../../../test/support/manifests.ts';
import { readManifest } from './entries.ts';
import { readSources } from './sources.ts';

const objects = [configMap('a', { text: 'one\n---\ntwo\n' }), configMap('b', { word: 'off' })];
const [first, second] = objects;
const clean = yamlOf(...objects);

function read(text: string) {
  const { entries, problems } = readManifest(text);
  return { objects: entries.map(({ object }) => object), problems };
}

test.for(
  Object.entries({
    'a BOM and CRLF': `\uFEFF${clean.replaceAll('\n', '\r\n')}`,
    'joined files with a BOM each': `\uFEFF${yamlOf(first)}\uFEFF---\n${yamlOf(second)}`,
    'comments and empty documents': `# top\n---\n---\n${clean.replace('\n---\n', '\n--- # next\n\n---\n')}...\n---\n# end`,
    'a directive': `%YAML 1.1\n---\n${clean}`,
    'lists in lists': yamlOf({ kind: 'List', items: [first, { kind: 'List', items: [second] }, { kind: 'List' }] }),
    "the server's list": JSON.stringify({
      apiVersion: 'v1',
      kind: 'ConfigMapList',
      items: objects.map(({ metadata, data }) => ({ metadata, data })),
    }),
    'JSON with tabs, then YAML': `${JSON.stringify(first, undefined, '\t')}\n---\n${yamlOf(second)}`,
    'JSON objects in a row': objects.map((object) => JSON.stringify(object)).join('\n'),
    anchors: `kind: List\nitems:\n- &base ${JSON.stringify(first)}\n- { <<: *base, metadata: { name: b }, data: { word: "off" } }`,
  }),
)('a manifest with %s reads as a clean one', ([, text]) => {
  expect(read(text)).toEqual({ objects, problems: [] });
});

test('any text survives a stream of YAML and JSON', () => {
  const parts = fc.constantFrom(
    '---',
    '\n',
    '"',
    "'",
    '#',
    ' ',
    '{',
    '}',
    '\\',
    'off',
    ': ',
    '%YAML 1.1',
    '\uFEFF',
    '\r',
  );
  const texts = fc.array(fc.tuple(fc.string({ unit: parts }), fc.boolean()), { maxLength: 4 });
  const survives = (cases) => {
    const maps = cases.map(([text]) => configMap('a', { text }));
    const stream = maps.map((map, index) => (cases[index][1] ? JSON.stringify(map) : yamlOf(map))).join('\n---\n');
    // A block that keeps its last line breaks would take the one before the separator too.
    expect(read(stream.replaceAll('\n\n---\n', '\n---\n'))).toEqual({ objects: maps, problems: [] });
  };
  fc.assert(fc.property(texts, survives), { seed: 1, numRuns: 150 });
});

test('all faults come together, each with its document and line', () => {
  const text =
    'kind: Pod\napiVersion: v1\n---\n\na: [1\n---\n- 1\n---\napiVersion: v1\nkind: Pod\nmetadata:\n  name: 12\n';
  expect(read(text).problems.toSorted((a, b) => a.line - b.line)).toMatchObject([
    { document: 1, line: 1, message: 'metadata.name is missing' },
    { document: 2, line: 5, message: expect.stringContaining('not valid YAML') },
    { document: 3, line: 7, message: expect.stringContaining('found a list') },
    { document: 4, line: 12, message: 'metadata.name must be a string: put it in quotes' },
  ]);
});

test('a template is recognised', () => {
  expect(read('{{- if .Values.on }}\nkind: Pod\n{{- end }}').problems[0].message).toContain('If it is a template');
});

test('aliases cannot make a huge value of a small text', () => {
  const levels = Array.from({ length: 12 }, (_, level) => `l${level + 1}: &l${level + 1} [${`*l${level},`.repeat(9)}]`);
  expect(read(['l0: &l0 x', ...levels].join('\n')).problems).toMatchObject([
    { message: expect.stringContaining('too large') },
  ]);
});

folderTest('a folder gives its manifests by name, and unreadable paths are named together', async ({ folder }) => {
  mkdirSync(join(folder, 'inner'));
  for (const name of ['b.yaml', 'a.JSON', '.#b.yaml', 'notes.md', 'inner/c.yml'])
    writeFileSync(join(folder, name), name);
  const textsOf = async (options) => (await readSources([folder], options)).map(({ text }) => text);
  expect(await textsOf()).toEqual(['a.JSON', 'b.yaml']);
  expect(await textsOf({ recursive: true })).toEqual(['a.JSON', 'b.yaml', 'inner/c.yml']);

  writeFileSync(join(folder, 'b.yaml'), Buffer.from('café', 'latin1'));
  await expect(readSources([join(folder, 'absent'), folder])).rejects.toThrow(/no such file.*b.yaml: it is not UTF-8/s);
});
