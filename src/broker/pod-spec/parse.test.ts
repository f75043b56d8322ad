import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatYaml } from '../../api/yaml.ts';
import { parsePodSpec } from './parse.ts';

const notes = `terminationGracePeriodSeconds: 15
automountServiceAccountToken: no
containers:
  - name: notes
    imageDetails: { imagePath: 'registry.example/notes:3', username: bot, password: 0012 }
    args: [--workers, 4]
    ports: [{ name: web, containerPort: 8080, protocol: TCP }]
    config: { SIGNUPS: off, N: 1.10, MODE: 0644, EMPTY: , SAYING: 'say "hi" # twice', __proto__: x }
    readinessProbe: { httpGet: { path: /ready, port: 8080 } }
    files:
      - name: settings
        mountPath: /etc/notes
        files:
          notes.ini: |
            theme=dark
customResourceDefinition:
  - { kind: Notebook, group: notes.example, version: v1, scope: Namespaced }
`;

test("a spec's text stays as written, and Kubernetes' fields get their types", () => {
  const { containers, providerPod, customResourceDefinitions } = parsePodSpec(notes);
  expect(providerPod).toEqual({ terminationGracePeriodSeconds: 15, automountServiceAccountToken: false });
  expect(customResourceDefinitions).toMatchObject([{ kind: 'Notebook', scope: 'Namespaced' }]);
  expect(containers).toMatchObject([
    {
      imageDetails: { password: '0012' },
      args: ['--workers', '4'],
      ports: [{ name: 'web', containerPort: 8080, protocol: 'TCP' }],
      providerContainer: { readinessProbe: { httpGet: { path: '/ready', port: 8080 } } },
      files: [{ name: 'settings', mountPath: '/etc/notes', files: { 'notes.ini': 'theme=dark\n' } }],
    },
  ]);
  expect(Object.entries(containers[0].config)).toEqual([
    ['SIGNUPS', 'off'],
    ['N', '1.10'],
    ['MODE', '0644'],
    ['EMPTY', ''],
    ['SAYING', 'say "hi" # twice'],
    ['__proto__', 'x'],
  ]);
});

test.for([
  ['a BOM and CRLF', `\uFEFF${notes.replaceAll('\n', '\r\n')}`],
  ['comments and empty documents', `# notes\n---\n---\n${notes}---\n# the end\n`],
  ['an anchor and a merge', notes.replace('- name: notes', '- <<: &base { name: notes }')],
])('%s change nothing', ([, text]) => {
  expect(parsePodSpec(text)).toEqual(parsePodSpec(notes));
});

test('any config survives YAML and JSON', () => {
  const configs = fc.dictionary(fc.stringMatching(/^[A-Z_]{1,4}$/), fc.string({ unit: 'grapheme' }), { maxKeys: 4 });
  fc.assert(
    fc.property(configs, fc.constantFrom(formatYaml, JSON.stringify), (config, format) => {
      const text = format({ containers: [{ name: 'a', image: 'a', config }] });
      expect(parsePodSpec(text).containers[0].config).toEqual(config);
    }),
    { seed: 8 },
  );
});

test('all faults come together, each with its line', () => {
  const text = `containers:
  - ports: [{ containerPort: http }]
    config:
      NESTED: { a: b }
    files:
      - name: settings
      - mountPath: /etc
customResourceDefinition:
  - { kind: Notebook, version: v1, scope: Cluster }
`;
  expect(() => parsePodSpec(text, { filename: 'notes.yaml' })).toThrowErrorMatchingInlineSnapshot(`
    [ManifestError: the input has 7 problems:
      notes.yaml, document 1, line 2: containers[0].ports[0].containerPort must be of type int32
      notes.yaml, document 1, line 2: spec name is missing
      notes.yaml, document 1, line 2: spec image details is missing
      notes.yaml, document 1, line 4: containers[0].config.NESTED must be text: put it in quotes
      notes.yaml, document 1, line 6: mount path is missing for file set "settings"
      notes.yaml, document 1, line 7: file set name is missing
      notes.yaml, document 1, line 9: missing group not valid]
  `);
});

test.for([
  ['', 'require at least one container spec'],
  ['containers: []', 'require at least one container spec'],
  ['- a', 'a pod spec must be a mapping'],
  ['containers: [\n', 'line 1: this is not valid YAML'],
  [`${notes}---\n${notes}`, 'document 2, line 19: a pod spec is one document'],
  [
    'containers: [{name: a, image: a, files: [{name: f, mountPath: /a}, {name: f, mountPath: /b, files: {x: y}}]}]',
    'file set "f" is given twice',
  ],
])('bad spec %# is refused by its cause', ([text, message]) => {
  expect(() => parsePodSpec(text)).toThrow(message);
});

test('a field that is ignored is named', () => {
  const warnings = [];
  const text = 'containers:\n  - name: a\n    image: a\n    enviroment: {}\n    livenessProbe: { htpGet: {} }';
  parsePodSpec(text, { onWarning: (message) => warnings.push(message) });
  expect(warnings).toEqual([
    'pod spec, document 1, line 4: unknown field "containers[0].enviroment" is ignored',
    'pod spec, document 1, line 5: unknown field "containers[0].livenessProbe.htpGet" is ignored',
  ]);
});
