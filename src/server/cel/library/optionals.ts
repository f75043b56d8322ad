import { Boxed, fail, type List, noOverload, Optional, sizeOf, type Value } from '../values.ts';
import type { Library } from './overload.ts';

const isZero = (value: Value): boolean =>
  !value || sizeOf(value) === 0 || (value instanceof Boxed && value.content === 0n);

function unwrap(optionals: List): List {
  return optionals
    .map((item) => (item instanceof Optional ? item.value : noOverload()))
    .filter((item) => item !== undefined);
}

export const optionals: Library = {
  'optional.of(A): optional(A)': (value: Value) => new Optional(value),
  'optional.ofNonZeroValue(A): optional(A)': (value: Value) => new Optional(isZero(value) ? undefined : value),
  'optional.none(): optional(A)': () => new Optional(),
  'optional.unwrap(list(optional(A))): list(A)': unwrap,
  '<list(optional(A))>.unwrapOpt(): list(A)': unwrap,
  '<list(A)>.first(): optional(A)': (items: List) => new Optional(items[0]),
  '<list(A)>.last(): optional(A)': (items: List) => new Optional(items.at(-1)),
  '<optional(A)>.hasValue(): bool': ({ value }: Optional) => value !== undefined,
  '<optional(A)>.value(): A': ({ value }: Optional) =>
    value === undefined ? fail('optional.none() dereference') : value,
  // The evaluator runs these two itself, because they may skip their argument.
  '<optional(A)>.or(optional(A)): optional(A)': noOverload,
  '<optional(A)>.orValue(A): A': noOverload,
};
