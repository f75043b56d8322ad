import type {
  CustomResourceDefinition,
  CustomResourceDefinitionVersion,
} from '../../api/generated/apiextensions-v1.ts';
import { compareText } from '../../base/collections.ts';
import { block, bodyOf, commentOf } from './schema-type.ts';

type Definition = CustomResourceDefinition['spec'];

const header = `// Written by \`pinnace types\`. Do not edit.
import { type Kind, kindOf, type ObjectMeta } from 'pinnace/client';
`;
const namesInUse = ['Kind', 'ObjectMeta', 'Record', 'Array'];
const untyped = { 'x-kubernetes-preserve-unknown-fields': true };

/**
 * A type and a kind for each served version. The stored version has the kind's own name, and another has its version
 * after that. A kind's name that is not unique has its group before it.
 */
export function kindsModule(given: readonly Definition[]): string {
  const byName = new Map(given.map((definition) => [`${definition.names.kind} ${definition.group}`, definition]));
  const definitions = [...byName].sort(([a], [b]) => compareText(a, b)).map(([, definition]) => definition);
  const names = [...namesInUse, ...definitions.map(({ names: { kind } }) => identifier(kind))];
  const declarations = definitions.flatMap((definition) => {
    const own = identifier(definition.names.kind);
    const name = names.indexOf(own) === names.lastIndexOf(own) ? own : identifier(`${definition.group} ${own}`);
    const served = definition.versions.filter((version) => version.served);
    const main = served.find(({ storage }) => storage) ?? served[0];
    return served.map((version) =>
      declaration(version === main ? name : name + identifier(version.name), definition, version),
    );
  });
  return [header, ...declarations].join('\n');
}

function declaration(
  name: string,
  { group, names, scope }: Definition,
  version: CustomResourceDefinitionVersion,
): string {
  const schema = version.schema?.openAPIV3Schema;
  const [apiVersion, kind, plural] = [`${group}/${version.name}`, names.kind, names.plural].map((text) =>
    JSON.stringify(text),
  );
  const members = [
    `apiVersion: ${apiVersion};`,
    `kind: ${kind};`,
    'metadata: ObjectMeta;',
    ...bodyOf(schema ?? untyped),
  ];
  const place = [
    `apiVersion: ${apiVersion},`,
    `kind: ${kind},`,
    `plural: ${plural},`,
    `namespaced: ${scope === 'Namespaced'},`,
  ];
  return `${commentOf(schema?.description)}export interface ${name} ${block(members)}
export const ${name}: Kind<${name}> = kindOf(${block(place)});
`;
}

function identifier(text: string): string {
  const words = text.split(/[^A-Za-z\d]+/).map((word) => word.charAt(0).toUpperCase() + word.slice(1));
  return words.join('').replace(/^(?=\d)/, '_');
}
