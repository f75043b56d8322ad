// Kubernetes' JSONPath, as printer columns use it: `.status.conditions[?(@.type=="Ready")].status`.
import { PinnaceError } from '../base/errors.ts';
import { getOwn, isList, isObject } from '../base/json.ts';

/** Gives every value that the path selects. What is missing selects nothing. */
export type JsonPath = (value: unknown) => unknown[];

const quotedText = String.raw`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'`;
const unquoted = (text: string): string => text.slice(1, -1).replaceAll(/\\(.)/g, '$1');

const membersOf: JsonPath = (value) => (isList(value) ? value : isObject(value) ? Object.values(value) : []);
const descendantsOf: JsonPath = (value) => [value, ...membersOf(value).flatMap(descendantsOf)];

function field(name: string): JsonPath {
  if (name === '*') return membersOf;
  if (name === '') return (value) => [value];
  const key = name.replaceAll('\\', '');
  return (value) => (isObject(value) && getOwn(value, key) !== undefined ? [value[key]] : []);
}

/** One of the parts between brackets: a name in quotes, an index, `*` or `start:end:step`. */
function subscript(text: string): JsonPath {
  if (text.startsWith("'")) return parseJsonPath(`.${text.slice(1, -1)}`);
  const match = /^(-?\d+)?(:(-?\d+)?(?::([1-9]\d*)?)?)?$/.exec(text === '*' ? ':' : text);
  if (!match) throw new PinnaceError(`invalid array index ${text}`);
  const [, start = '0', isSlice, end = Infinity, step = 1] = match;
  return (value) => {
    if (!isList(value)) return [];
    if (isSlice) return value.slice(Number(start), Number(end)).filter((_, index) => index % Number(step) === 0);
    return value.at(Number(start)) === undefined ? [] : [value.at(Number(start))];
  };
}

function union(text: string): JsonPath {
  const parts = text.split(',').map((part) => subscript(part.trim()));
  return (value) => parts.flatMap((part) => part(value));
}

function operand(text: string): JsonPath {
  if (/^["']/.test(text)) return () => [unquoted(text)];
  if (/^[-+\d]/.test(text)) return () => [Number(text)];
  return text === 'true' || text === 'false' ? () => [text === 'true'] : parseJsonPath(text);
}

type Scalar = string | number;
const comparisons: Readonly<Record<string, (a: Scalar, b: Scalar) => boolean>> = {
  '==': (a, b) => a === b,
  '!=': (a, b) => a !== b,
  '<': (a, b) => a < b,
  '<=': (a, b) => a <= b,
  '>': (a, b) => a > b,
  '>=': (a, b) => a >= b,
};

function filter(text: string): JsonPath {
  const [, subject = '', sign, other = ''] = /^([^!<>=]*)(?:([!<>=]+)(.*))?$/s.exec(text) ?? [];
  const [left, right] = [operand(subject.trim()), operand(other.trim())];
  const holds = sign === undefined ? () => true : comparisons[sign];
  if (!holds) throw new PinnaceError(`unrecognized filter operator ${sign}`);
  const passes = (item: unknown): boolean => {
    const [[a], [b]] = [left(item), right(item)];
    return a !== undefined && (!sign || typeof a === typeof b) && holds(a as Scalar, b as Scalar);
  };
  return (value) => (isList(value) ? value.filter(passes) : []);
}

const name = String.raw`((?:\\.|[^\s.,[\]$@{}\\])*)`;
const stepForm = String.raw`[$@\s]|\.\.${name}|\.${name}|\[\?\(((?:${quotedText}|[^)"'])*)\)\]|\[([^\]]*)\]`;

/** Takes the text between kubectl's braces. Throws if it is no path. */
export function parseJsonPath(text: string): JsonPath {
  const matches = [...text.matchAll(new RegExp(stepForm, 'gy'))];
  const read = matches.reduce((length, [step]) => length + step.length, 0);
  if (read < text.length) throw new PinnaceError(`cannot read the JSONPath ${text} from character ${read + 1} on`);
  const steps = matches.flatMap(([, descendant, child, condition, subscripts]): JsonPath[] => {
    if (descendant !== undefined) return [descendantsOf, field(descendant)];
    if (condition !== undefined) return [filter(condition)];
    return [subscripts === undefined ? field(child ?? '') : union(subscripts)];
  });
  return (value) => steps.reduce((found, step) => found.flatMap((each) => step(each)), [value]);
}
