// The exports of an entry point, as the declarations that users' compilers see.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseAst } from 'rolldown/parseAst';

/** By exported name. What is generated from Kubernetes is listed by its name alone. */
export function exportsOf(path: string): Map<string, string> {
  const source = readFileSync(path, 'utf8');
  const found = new Map<string, string>();
  const add = (name, text) => found.set(name, [...new Set([found.get(name) ?? text, text])].join('\n'));
  for (const node of parseAst(source, { lang: 'dts' }).body) {
    const from = node.source && join(dirname(path), node.source.value.replace(/\.ts$/, '.d.ts'));
    if (node.type === 'ExportAllDeclaration') exportsOf(from).forEach((text, name) => add(name, text));
    if (node.type !== 'ExportNamedDeclaration') continue;
    const there = from && exportsOf(from);
    for (const { local, exported } of node.specifiers) add(exported.name, there?.get(local.name) ?? exported.name);
    const { declaration } = node;
    for (const { id } of declaration ? (declaration.declarations ?? [declaration]) : [])
      add(id.name, path.includes('/generated/') ? id.name : source.slice(declaration.start, declaration.end));
  }
  return found;
}
