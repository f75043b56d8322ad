// The TypeScript type of a CRD's schema.
import type { JSONSchemaProps } from '../../api/generated/apiextensions-v1.ts';
import { isObject, stringifyJson } from '../../base/json.ts';

const scalarTypes = new Map([
  ['string', 'string'],
  ['boolean', 'boolean'],
  ['integer', 'number'],
  ['number', 'number'],
]);

export function typeOf(schema: JSONSchemaProps | undefined): string {
  const alternatives = alternativesOf(schema ?? {});
  return [...new Set(schema?.nullable ? [...alternatives, 'null'] : alternatives)].join(' | ');
}

function alternativesOf(schema: JSONSchemaProps): string[] {
  const { type = '', enum: values, items } = schema;
  if (values?.length && scalarTypes.has(type))
    return values.map((value) => (typeof value === 'bigint' ? `${value}n` : stringifyJson(value)));
  if (schema['x-kubernetes-int-or-string']) return ['number', 'string'];
  if (type === 'array') {
    const item = Array.isArray(items) ? 'unknown' : typeOf(items);
    return [/^\w+$/.test(item) ? `${item}[]` : `Array<${item}>`];
  }
  return [type === 'object' || schema.properties ? objectType(schema) : (scalarTypes.get(type) ?? 'unknown')];
}

function objectType(schema: JSONSchemaProps): string {
  const { additionalProperties: rest, properties = {} } = schema;
  const isEmbedded = schema['x-kubernetes-embedded-resource'];
  if (isEmbedded || Object.keys(properties).length > 0)
    return block(
      isEmbedded
        ? ['apiVersion: string;', 'kind: string;', 'metadata?: ObjectMeta;', ...bodyOf(schema)]
        : membersOf(schema),
    );
  if (isObject(rest)) return `Record<string, ${typeOf(rest)}>`;
  return rest || schema['x-kubernetes-preserve-unknown-fields'] ? 'Record<string, unknown>' : 'Record<string, never>';
}

/** The members of an object of some kind, other than those that every object has. */
export function bodyOf(schema: JSONSchemaProps): string[] {
  const { apiVersion, kind, metadata, ...properties } = schema.properties ?? {};
  return membersOf({ ...schema, properties });
}

function membersOf(schema: JSONSchemaProps): string[] {
  const members = Object.entries(schema.properties ?? {}).map(
    ([name, field]: [string, JSONSchemaProps | undefined]) => {
      // The server fills in a default, so whoever writes the object need not.
      const isNeeded = schema.required?.includes(name) && field?.default === undefined;
      const key = /^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name);
      return `${commentOf(field?.description)}${key}${isNeeded ? '' : '?'}: ${typeOf(field)};`;
    },
  );
  return schema['x-kubernetes-preserve-unknown-fields'] ? [...members, '[field: string]: unknown;'] : members;
}

export function block(members: readonly string[]): string {
  return `{\n${members.join('\n').replaceAll(/(?<=^|\n)(?=.)/g, '  ')}\n}`;
}

export function commentOf(description: string | undefined): string {
  const lines = String(description ?? '')
    .trim()
    .replaceAll('*/', '*\\/')
    .split(/\r?\n/);
  if (lines.length > 1) return `/**\n${lines.map((line) => ` * ${line}`.trimEnd()).join('\n')}\n */\n`;
  return lines[0] ? `/** ${lines[0]} */\n` : '';
}
