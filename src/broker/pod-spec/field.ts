import { canonicalize, formatPath, TypeMismatch } from '../../api/canonical.ts';
import type { Schema } from '../../api/schema.ts';
import { getOwn, isList, isObject } from '../../base/json.ts';
import type { FieldPath } from '../../release/manifest/positions.ts';

export interface Findings {
  problem(path: FieldPath, message: string): void;
  warning(path: FieldPath, message: string): void;
}

/** One document read in two ways. */
export interface Readings {
  /** As kubectl reads it: `off` is false. */
  readonly typed: unknown;
  /** With every scalar as it was written. */
  readonly written: unknown;
}

/** A place in a spec. A value of the wrong shape is noted and read as absent, so that all faults come together. */
export class Field {
  readonly #readings: Readings;
  readonly #findings: Findings;
  readonly #path: FieldPath;

  constructor(readings: Readings, findings: Findings, path: FieldPath = []) {
    this.#readings = readings;
    this.#findings = findings;
    this.#path = path;
  }

  get isPresent(): boolean {
    return this.#readings.written !== undefined && this.#readings.written !== null;
  }

  at(step: string | number): Field {
    const child = (parent: unknown): unknown =>
      isList(parent) ? parent[Number(step)] : isObject(parent) ? getOwn(parent, String(step)) : undefined;
    const { typed, written } = this.#readings;
    return new Field({ typed: child(typed), written: child(written) }, this.#findings, [...this.#path, step]);
  }

  text(): string | undefined {
    const { written } = this.#readings;
    return typeof written === 'string' ? written : this.#expected('text');
  }

  list<T>(read: (item: Field) => T): T[] | undefined {
    const { written } = this.#readings;
    return isList(written) ? written.map((_, index) => read(this.at(index))) : this.#expected('a list');
  }

  /** A mapping with keys of the user's choice. A key without a value has the empty text. */
  texts(): Record<string, string> | undefined {
    const keys = this.#keys();
    return keys && Object.fromEntries(keys.map((key) => [key, this.at(key).text() ?? '']));
  }

  /** Checks that this is a mapping, and warns of its other keys. */
  withKeys(known: readonly string[]): this {
    for (const key of this.#keys() ?? []) if (!known.includes(key)) this.#ignore([...this.#path, key]);
    return this;
  }

  /** A value in one of Kubernetes' own shapes. */
  as(schema: Schema): unknown {
    if (!this.isPresent) return undefined;
    const unknownFields: string[] = [];
    try {
      const value = canonicalize(schema, this.#readings.typed, unknownFields);
      for (const name of unknownFields) this.#ignore([...this.#path, name]);
      return value;
    } catch (error) {
      if (!(error instanceof TypeMismatch)) throw error;
      const [, inner = '', type] = /Go struct field (\S*) of type (.+)/.exec(error.message) ?? [];
      const path = [...this.#path, ...inner.split('.').filter(Boolean)];
      this.#findings.problem(path, `${formatPath(path)}${type ? ` must be of type ${type}` : `: ${error.message}`}`);
      return undefined;
    }
  }

  #keys(): string[] | undefined {
    const { written } = this.#readings;
    return isObject(written) ? Object.keys(written) : this.#expected('a mapping');
  }

  #expected(shape: string): undefined {
    if (!this.isPresent) return;
    const hint = shape === 'text' ? ': put it in quotes' : '';
    this.#findings.problem(this.#path, `${formatPath(this.#path) || 'a pod spec'} must be ${shape}${hint}`);
  }

  #ignore(path: FieldPath): void {
    this.#findings.warning(path, `unknown field "${formatPath(path)}" is ignored`);
  }
}
