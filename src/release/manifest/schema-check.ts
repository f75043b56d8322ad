// Checks the shape of an object against OpenAPI 3: types, unknown fields and required ones.
import { formatPath } from '../../api/canonical.ts';
import { getOwn, isList, isObject, type JsonObject } from '../../base/json.ts';
import type { FieldPath } from './positions.ts';

export interface OpenApiSchema {
  readonly $ref?: string;
  readonly allOf?: readonly OpenApiSchema[];
  readonly type?: string;
  readonly default?: unknown;
  readonly required?: readonly string[];
  readonly properties?: Readonly<Record<string, OpenApiSchema>>;
  readonly additionalProperties?: OpenApiSchema | boolean;
  readonly items?: OpenApiSchema;
  readonly 'x-kubernetes-preserve-unknown-fields'?: boolean;
  readonly 'x-kubernetes-embedded-resource'?: boolean;
  readonly 'x-kubernetes-group-version-kind'?: readonly { readonly kind: string; readonly version: string }[];
}

export type Schemas = Readonly<Record<string, OpenApiSchema>>;

export interface Fault {
  readonly path: FieldPath;
  readonly message: string;
}

const identityFields = ['apiVersion', 'kind', 'metadata'];
const typeTests: Readonly<Record<string, (value: unknown) => boolean>> = {
  object: isObject,
  array: isList,
  string: (value) => typeof value === 'string',
  boolean: (value) => typeof value === 'boolean',
  integer: (value) => typeof value === 'bigint' || Number.isInteger(value),
  number: (value) => typeof value === 'bigint' || Number.isFinite(value),
};

/** `named` holds the schemas that `$ref` may point to. No fault quotes a value, which may be a secret. */
export function schemaFaults(value: unknown, given: OpenApiSchema, named: Schemas, path: FieldPath = []): Fault[] {
  const schema = getOwn(named, referenceOf(given)?.split('/').at(-1) ?? '') ?? given;
  if (value === null || value === undefined) return [];
  if (getOwn(typeTests, schema.type ?? '')?.(value) === false) {
    const hint = schema.type === 'string' && typeof value !== 'object' ? ': put it in quotes' : '';
    const found = isList(value) ? 'array' : typeof value === 'bigint' ? 'number' : typeof value;
    return [{ path, message: `${formatPath(path)} must be of type ${schema.type}, not ${found}${hint}` }];
  }
  if (isList(value))
    return value.flatMap((item, index) => schemaFaults(item, schema.items ?? {}, named, [...path, index]));
  return isObject(value) ? [...fieldFaults(value, schema, named, path), ...missingFields(value, schema, path)] : [];
}

function referenceOf({ $ref, allOf }: OpenApiSchema): string | undefined {
  return $ref ?? allOf?.[0]?.$ref;
}

function fieldFaults(value: JsonObject, schema: OpenApiSchema, named: Schemas, path: FieldPath): Fault[] {
  const { properties, additionalProperties: others } = schema;
  const isResource = path.length === 0 || schema['x-kubernetes-embedded-resource'];
  return Object.entries(value).flatMap(([key, item]) => {
    const field = getOwn(properties, key) ?? (typeof others === 'object' ? others : undefined);
    // A definition need not describe these fields, and may describe a part of them.
    if (isResource && identityFields.includes(key) && !referenceOf(field ?? {})) return [];
    if (field) return schemaFaults(item, field, named, [...path, key]);
    const isOpen = !properties || others || schema['x-kubernetes-preserve-unknown-fields'];
    return isOpen ? [] : [{ path: [...path, key], message: `unknown field "${formatPath([...path, key])}"` }];
  });
}

function missingFields(value: JsonObject, { required = [], properties }: OpenApiSchema, path: FieldPath): Fault[] {
  // The default of a built-in field that is required is only Go's empty string.
  const hasDefault = (key: string): boolean => (getOwn(properties, key)?.default ?? '') !== '';
  return required
    .filter((key) => getOwn(value, key) === undefined && !hasDefault(key))
    .map((key) => ({ path, message: `${formatPath([...path, key])} is required` }));
}
