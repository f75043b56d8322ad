// The form of the generated tables. `npm run generate` writes them from a real kube-apiserver.

/** A scalar's name, a definition's name, `[]T` for a list or `{}T` for a map. */
export type TypeExpression = string;

export interface FieldRow {
  type: TypeExpression;
  /** What Go writes for an empty value. Left out, it is `omitted`. */
  empty?: WhenEmpty;
  /** Protobuf field numbers from the outside in: the fields of an inline struct are nested on the wire. */
  wire?: number[];
  required?: true;
  default?: string | number | boolean;
  enum?: string[];
  listType?: 'atomic' | 'set' | 'map';
  listKeys?: string[];
  mapType?: 'atomic' | 'granular';
  patchStrategy?: string;
  mergeKey?: string;
}

/**
 * - `omitted`: zero, '', false and empty collections are left out.
 * - `kept`: a pointer. It may be absent, and a zero stays.
 * - `filled`: always written. Absent becomes the zero value, which is null for lists, maps and times.
 * - `null`: a pointer that is written as null when absent.
 */
export type WhenEmpty = 'omitted' | 'kept' | 'filled' | 'null';

export interface DefinitionRow {
  fields: Record<string, FieldRow>;
  atomic?: true;
  unions?: unknown[];
}

export interface SubresourceRow {
  name: string;
  kind: string;
  /** Set where the subresource's kind belongs to another group than its parent. */
  apiVersion?: string;
  verbs: string[];
}

export interface ResourceRow {
  apiVersion: string;
  kind: string;
  plural: string;
  singular: string;
  namespaced: boolean;
  verbs: string[];
  shortNames?: string[];
  categories?: string[];
  storageVersionHash?: string;
  subresources: SubresourceRow[];
}
