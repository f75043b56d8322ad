import { type KindName, qualifiedName, splitApiVersion } from '../api/kind.ts';
import { kindSchema, type StructSchema } from '../api/schema.ts';
import type { ResourceRow } from '../api/tables.ts';
import type { Strategy } from './strategy.ts';

/** One version of one resource that the server serves. */
export interface Resource extends ResourceRow {
  readonly group: string;
  readonly version: string;
  /** Where the store keeps its objects. Every version of a resource shares one. */
  readonly collection: string;
  readonly schema: StructSchema;
  readonly strategy: Strategy;
  /** Set for a resource that a CustomResourceDefinition gives. Those take no protobuf and no strategic merge patch. */
  readonly custom?: CustomForm;
  /** Sent as a Warning with every request. */
  readonly deprecation?: string;
}

export interface CustomForm {
  readonly listKind: string;
  /** The apiVersion in which new writes are stored. */
  readonly storedAs?: string;
  /**
   * In place of the canonical form of built-in kinds: a pruned copy, which may have wrong types, because validation
   * reports those. Throws if metadata cannot be read. For a request's body, `unknownFields` is given: it gains the path
   * of each pruned field, and nulls that the schema does not allow are dropped too.
   */
  prune(value: unknown, unknownFields?: string[]): unknown;
  /** The version's `openAPIV3Schema`. */
  readonly openApi: unknown;
}

/** The schema is linked when it is first needed, so that a start pays only for the kinds that it writes. */
export function resourceOf(
  row: ResourceRow,
  strategy: Strategy,
  schemaOf: () => StructSchema = () => kindSchema(row),
): Resource {
  const { group, version } = splitApiVersion(row.apiVersion);
  let schema: StructSchema | undefined;
  return {
    ...row,
    group,
    version,
    strategy,
    deprecation: strategy.deprecation,
    collection: strategy.storage?.collection ?? qualifiedName(row.plural, group),
    get schema() {
      return (schema ??= schemaOf());
    },
  };
}

/** What the server serves now. */
export class Registry {
  readonly #byOwner = new Map<string, readonly Resource[]>();
  readonly #byPath = new Map<string, Resource>();
  readonly #listeners = new Set<(withdrawn: readonly Resource[]) => void>();
  #all: Resource[] = [];

  /** Built-in resources first. The array is another one after each change. */
  get all(): readonly Resource[] {
    return this.#all;
  }

  find(apiVersion: string, plural: string): Resource | undefined {
    return this.#byPath.get(`${apiVersion}/${plural}`);
  }

  findKind({ apiVersion, kind }: KindName): Resource | undefined {
    return this.#all.find((resource) => resource.kind === kind && resource.apiVersion === apiVersion);
  }

  /** Replaces what `owner`, such as a CustomResourceDefinition's name, serves. Watches on the former resources end. */
  serve(owner: string, resources: readonly Resource[]): void {
    const withdrawn = this.#byOwner.get(owner) ?? [];
    if (resources.length > 0) this.#byOwner.set(owner, resources);
    else this.#byOwner.delete(owner);
    this.#all = [...this.#byOwner.values()].flat();
    this.#byPath.clear();
    for (const resource of this.#all.toReversed())
      this.#byPath.set(`${resource.apiVersion}/${resource.plural}`, resource);
    for (const listener of this.#listeners) listener(withdrawn);
  }

  onChange(listener: (withdrawn: readonly Resource[]) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}
