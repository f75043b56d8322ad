// The field descriptions that `kubectl explain` shows are Kubernetes' own text, so they are not kept in this
// repository. The build takes them from the official client, which carries them under the Apache License 2.0.
import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const client = dirname(createRequire(import.meta.url).resolve('@kubernetes/client-node'));
const models = join(client, 'gen/models');
const plain = (comment) =>
  comment
    .replaceAll(/\\(["'\\])/g, '$1')
    .replaceAll(/ {2,}/g, '\n\n')
    .trim();

function describe(model) {
  const [declaration, code] = ['.d.ts', '.js'].map((ending) => readFileSync(join(models, model + ending), 'utf8'));
  const jsonNames = new Map(
    [...code.matchAll(/"name": "(\w+)",\s+"baseName": "([^"]+)"/g)].map(([, name, json]) => [name, json]),
  );
  const fields = [...declaration.matchAll(/\* (.*)\n\s*\*\/\n\s*'(\w+)'/g)].map(([, text, name]) => [
    jsonNames.get(name),
    plain(text),
  ]);
  const own = /\* (.*)\n\*\/\nexport declare class/.exec(declaration)?.[1] ?? '';
  return { '': plain(own), ...Object.fromEntries(fields) };
}

/** Writes `descriptions.json`: by the client's name of each type, its own text under '' and that of each field. */
export const descriptions = {
  name: 'descriptions',
  generateBundle() {
    const names = readdirSync(models).flatMap((file) => /^(\w*V\d+[A-Z]\w+)\.d\.ts$/.exec(file)?.[1] ?? []);
    const source = JSON.stringify(Object.fromEntries(names.map((name) => [name, describe(name)])));
    this.emitFile({ type: 'asset', fileName: 'descriptions.json', source });
  },
};
