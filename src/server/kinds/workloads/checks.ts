// Checks that several kinds make in the same way.

import { dnsLabel, type NameRule } from '../../../api/names.ts';
import type { FieldPath } from '../../validation/field-path.ts';

export const maxInt32 = 2 ** 31 - 1;

export function requireOneOf(value: string | undefined, supported: readonly string[], at: FieldPath): void {
  if (at.present(value)) at.oneOf(value, supported);
}

export function requireName(value: string | undefined, rule: NameRule, at: FieldPath): void {
  if (at.present(value)) at.follows(value, rule);
}

export function requireFields<T>(object: T, fields: readonly (keyof T & string)[], at: FieldPath): void {
  for (const field of fields) at.child(field).present(object[field]);
}

export function forbidFields<T>(object: T, fields: readonly (keyof T & string)[], why: string, at: FieldPath): void {
  for (const field of setFields(object, fields)) at.child(field).forbidden(why);
}

export function notNegativeFields<K extends string>(
  object: NoInfer<{ readonly [_ in K]?: number }>,
  fields: readonly K[],
  at: FieldPath,
): void {
  for (const field of fields) at.child(field).notNegative(object[field]);
}

export function setFields<T, K extends keyof T>(object: T, fields: readonly K[]): K[] {
  return fields.filter((field) => object[field] !== undefined);
}

/** Reports a value that `seen` has, and adds it. */
export function noteUnique<T>(value: T, seen: Set<T>, at: FieldPath): void {
  if (seen.has(value)) at.duplicate(value);
  seen.add(value);
}

export function requireUniqueLabel(name: string, seen: Set<string>, at: FieldPath): void {
  requireName(name, dnsLabel, at);
  if (name) noteUnique(name, seen, at);
}

/** Runs `check`, and tells whether it reported nothing. */
export function passes(at: FieldPath, check: () => void): boolean {
  const before = at.causes.length;
  check();
  return at.causes.length === before;
}

export const noBacksteps: NameRule = (path) => (path.split('/').includes('..') ? [`must not contain '..'`] : []);

export const relativePath: NameRule = (path) => [
  ...(path.startsWith('/') ? ['must be a relative path'] : []),
  ...noBacksteps(path),
];
