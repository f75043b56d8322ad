// Joins OpenAPI's facts about each type with Go's.
import type { DefinitionRow, FieldRow, TypeExpression, WhenEmpty } from '../../src/api/tables.ts';
import type { GoField, GoType } from './go-types.ts';

export interface OpenApiSchema {
  properties?: Record<string, OpenApiSchema>;
  items?: OpenApiSchema;
  required?: string[];
  default?: unknown;
  enum?: string[];
  'x-kubernetes-list-type'?: FieldRow['listType'];
  'x-kubernetes-list-map-keys'?: string[];
  'x-kubernetes-map-type'?: FieldRow['mapType'];
  'x-kubernetes-patch-strategy'?: string;
  'x-kubernetes-patch-merge-key'?: string;
  'x-kubernetes-unions'?: unknown[];
  'x-kubernetes-group-version-kind'?: { group: string; version: string; kind: string }[];
}

/** Structs that Go writes as something else than their fields. */
const scalars: Record<string, TypeExpression> = {
  'meta.v1.Time': 'time',
  'meta.v1.MicroTime': 'micro-time',
  'meta.v1.FieldsV1': 'fields',
  'api.resource.Quantity': 'quantity',
  'util.intstr.IntOrString': 'int-or-string',
  'pkg.runtime.RawExtension': 'raw',
  'apiextensions.v1.JSON': 'json',
  'apiextensions.v1.JSONSchemaPropsOrArray': 'schema-or-list',
  'apiextensions.v1.JSONSchemaPropsOrBool': 'schema-or-boolean',
  'apiextensions.v1.JSONSchemaPropsOrStringArray': 'schema-or-strings',
};
const primitives: Record<string, TypeExpression> = {
  bool: 'boolean',
  float64: 'number',
  int32: 'int32',
  int64: 'int64',
  string: 'string',
};

/** `k8s.io/api/core/v1.Pod` and `io.k8s.api.core.v1.Pod` both become `core.v1.Pod`. */
export const shortName = (name: string): string => name.split(/[./]/).slice(-3).join('.');
export const openApiName = (goName: string): string => goName.replace('k8s.io', 'io.k8s').replaceAll('/', '.');

export function describeDefinitions(
  roots: GoType[],
  schemas: Record<string, OpenApiSchema>,
): Record<string, DefinitionRow> {
  const definitions: Record<string, DefinitionRow> = {};

  function expression(type: GoType): TypeExpression {
    if (type.kind === 'pointer') return expression(type.element());
    if (type.kind === 'map') return `{}${expression(type.element())}`;
    if (type.kind === 'slice') return type.element().kind === 'uint8' ? 'bytes' : `[]${expression(type.element())}`;
    if (!type.name) return primitives[type.kind] ?? 'json';
    const name = shortName(type.name);
    if (!scalars[name] && !definitions[name]) {
      const schema = schemas[openApiName(type.name)] ?? {};
      const definition: DefinitionRow = (definitions[name] = { fields: {} });
      definition.fields = Object.fromEntries(fieldsOf(type, schema, []));
      if (schema['x-kubernetes-map-type'] === 'atomic') definition.atomic = true;
      definition.unions = schema['x-kubernetes-unions'];
    }
    return scalars[name] ?? name;
  }

  function fieldsOf(type: GoType, schema: OpenApiSchema, outer: number[] | undefined): [string, FieldRow][] {
    return type.fields().flatMap((field): [string, FieldRow][] => {
      const [name = '', ...options] = field.tags.json?.split(',') ?? ['-'];
      const number = field.tags.protobuf?.split(',')[1];
      const wire = outer && number ? [...outer, Number(number)] : undefined;
      if (name === '-') return [];
      if (name === '') return fieldsOf(field.type, schema, wire);
      const property = schema.properties?.[name] ?? {};
      const row: FieldRow = {
        type: expression(field.type),
        empty: whenEmpty(field, options),
        wire,
        required: schema.required?.includes(name) || undefined,
        default: typeof property.default === 'object' ? undefined : (property.default as FieldRow['default']),
        enum: property.enum ?? property.items?.enum,
        listType: property['x-kubernetes-list-type'],
        listKeys: property['x-kubernetes-list-map-keys'],
        mapType: property['x-kubernetes-map-type'],
        patchStrategy: property['x-kubernetes-patch-strategy'] ?? field.tags.patchStrategy,
        mergeKey: property['x-kubernetes-patch-merge-key'] ?? field.tags.patchMergeKey,
      };
      return [[name, row]];
    });
  }

  roots.forEach(expression);
  return Object.fromEntries(Object.entries(definitions).sort(([a], [b]) => (a < b ? -1 : 1)));
}

function whenEmpty({ type }: GoField, options: string[]): WhenEmpty | undefined {
  const omitsEmpty = options.includes('omitempty');
  if (type.kind === 'pointer') return omitsEmpty ? 'kept' : 'null';
  if (options.includes('omitzero')) return undefined;
  return omitsEmpty && type.kind !== 'struct' ? undefined : 'filled';
}
