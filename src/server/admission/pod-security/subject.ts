// A pod as the checks see it, and the words in which they report.
import type { Container, PodSecurityContext, PodSpec, SecurityContext } from '../../../api/generated/core-v1.ts';
import type { Labels } from '../../../api/selectors.ts';
import type { Frozen } from '../../../base/json.ts';

export interface Subject {
  readonly annotations: Labels;
  readonly spec: Frozen<PodSpec>;
  readonly containers: readonly Frozen<Container>[];
  /** The version of the standard. */
  readonly minor: number;
}

export interface Violation {
  readonly reason: string;
  readonly detail: string;
}

export type Check = (pod: Subject) => Violation | undefined;

type Context = Frozen<SecurityContext & PodSecurityContext>;
type Named = { readonly name: string };

export function violation(reason: string, ...details: (string | undefined)[]): Violation | undefined {
  const detail = details.filter(Boolean).join('; ');
  return detail ? { reason, detail } : undefined;
}

export function plural(word: string, count: number): string {
  return count === 1 ? word : `${word}s`;
}

function distinct(values: readonly string[]): string[] {
  return [...new Set(values)].sort();
}

export function quoted(values: readonly string[]): string {
  return values.map((value) => `"${value}"`).join(', ');
}

/** `containers "a", "b"`, or nothing for none. */
export function named(noun: string, items: readonly Named[]): string {
  return items.length > 0 ? `${plural(noun, items.length)} ${quoted(items.map(({ name }) => name))}` : '';
}

/** The containers whose own security context meets `test`. */
export function containersWhere({ containers }: Subject, test: (context: Context) => unknown): string {
  return named(
    'container',
    containers.filter(({ securityContext = {} }) => test(securityContext)),
  );
}

/** Who sets a forbidden value, such as `pod and container "a"`, and the values. `who` is empty if there is none. */
export function settersOf(
  pod: Subject,
  forbidden: (context: Context) => string[] | string | false | undefined,
): { who: string; values: string[] } {
  const valuesIn = (context: Context = {}): string[] => [forbidden(context) || []].flat();
  const own = valuesIn(pod.spec.securityContext);
  const who = [own.length > 0 && 'pod', containersWhere(pod, (context) => valuesIn(context).length > 0)];
  return {
    who: who.filter(Boolean).join(' and '),
    values: distinct([...own, ...pod.containers.flatMap(({ securityContext }) => valuesIn(securityContext))]),
  };
}

/** `volume "a" uses type "x"`: which items hold forbidden values, and the values. */
export function usersOf<T extends Named>(
  noun: string,
  items: readonly T[],
  what: string,
  forbidden: (item: T) => string[],
  show: (values: string[]) => string = quoted,
): string {
  const users = items.filter((item) => forbidden(item).length > 0);
  const values = distinct(users.flatMap(forbidden));
  const verb = users.length === 1 ? 'uses' : 'use';
  return users.length > 0 ? `${named(noun, users)} ${verb} ${plural(what, values.length)} ${show(values)}` : '';
}
