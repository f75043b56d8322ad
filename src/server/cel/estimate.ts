// The most that an expression can cost, in Kubernetes' units, from the bounds that its schema sets.
import type { Extent } from './library/overload.ts';
import type { Expression, FunctionCall, Loop, LoopKind, Selection } from './syntax.ts';
import { dyn, parameterOf, type Type } from './types.ts';
import { sizeOf } from './values.ts';

interface Estimate {
  readonly cost: number;
  readonly size: number;
  /** The size of each item, where the expression itself builds them. */
  readonly itemSize?: number | undefined;
}

interface Scope {
  /** The sizes of loop variables. */
  readonly locals: ReadonlyMap<string, number>;
  /** Kubernetes takes the size of `self` for an item of which it knows nothing. */
  readonly fallbackSize: number;
}

const unbounded = 2 ** 64;
const scalars = new Set(['bool', 'int', 'uint', 'double', 'duration', 'timestamp']);
const fixedSizeTypes = /^(net\.(IP|CIDR)|kubernetes\.(Quantity|Semver|NamedFormat))$/;
const [listCost, mapCost] = [10, 30];
/** What a loop costs beside its parts: once, and for each item. */
const loopCosts: Readonly<Record<LoopKind, readonly [number, number]>> = {
  all: [1, 3],
  exists: [1, 4],
  existsOne: [2, 2],
  list: [listCost + 1, listCost + 2],
  map: [mapCost + 1, 3],
  mapEntries: [mapCost + 1, 2],
  optMap: [listCost + 4, 0],
  optFlatMap: [listCost + 3, 0],
};

const total = (parts: readonly Estimate[]): number => parts.reduce((sum, { cost }) => sum + cost, 0);
const largest = (amounts: readonly number[]): number => amounts.reduce((a, b) => Math.max(a, b), 0);

/** For an expression that has been checked. */
export function estimateCost(root: Expression, self: Type): number {
  return Math.min(estimate(root, { locals: new Map(), fallbackSize: self.maxSize ?? 0 }).cost, unbounded);
}

/** Of a value of which only the type's name is known. */
function plainSize(type: Type = dyn): number {
  if (type.name === 'optional') return plainSize(parameterOf(type));
  return scalars.has(type.name) || fixedSizeTypes.test(type.name) ? 1 : unbounded;
}

const declaredSize = ({ type }: Expression): number => type?.maxSize ?? plainSize(type);

function estimate(node: Expression, scope: Scope): Estimate {
  switch (node.is) {
    case 'literal':
      return { cost: 0, size: sizeOf(node.value) };
    case 'name':
      return { cost: 1, size: scope.locals.get(node.name) ?? declaredSize(node) };
    case 'selection':
      return estimateSelection(node, scope);
    case 'call':
      return estimateCall(node, scope);
    case 'list': {
      const items = node.items.map(({ value }) => estimate(value, scope));
      return { cost: listCost + total(items), size: items.length, itemSize: largest(items.map(({ size }) => size)) };
    }
    case 'map': {
      const parts = node.items.flatMap(({ key, value }) => [estimate(key, scope), estimate(value, scope)]);
      return {
        cost: mapCost + total(parts),
        size: node.items.length,
        itemSize: largest(parts.map(({ size }) => size)),
      };
    }
    case 'loop':
      return estimateLoop(node, scope);
  }
}

function estimateSelection(node: Selection, scope: Scope): Estimate {
  const { cost } = estimate(node.of, scope);
  if (node.mode === 'presence') return { cost, size: 1 };
  if (node.mode === 'optional') return { cost: cost + 1, size: plainSize(node.type) };
  const isKnown = node.of.type?.fields !== undefined || node.of.type?.name === 'map';
  return { cost: cost + Number(isKnown), size: declaredSize(node) };
}

function estimateCall(node: FunctionCall, scope: Scope): Estimate {
  const parts = node.args.map((argument) => estimate(argument, scope));
  const [first, ...rest] = parts;
  if (!node.overloads) return { cost: total(parts), size: 1 };
  if (first && node.name === 'dyn') return { ...first, cost: first.cost + 1 };
  if (node.name === '_[_]') return { cost: total(parts) + 1, size: first?.itemSize ?? declaredSize(node) };
  const itemSizes = parts.flatMap(({ itemSize }) => itemSize ?? []);
  const itemSize = itemSizes.length > 0 ? largest(itemSizes) : undefined;
  if (first && node.name === '_?_:_') {
    const cost = first.cost + largest(rest.map((branch) => branch.cost));
    return { cost, size: largest(rest.map(({ size }) => size)), itemSize };
  }
  const extents = node.args.map((argument, index): Extent => {
    const { size = unbounded, itemSize } = parts[index] ?? {};
    const declared = argument.type?.parameters[0]?.maxSize;
    const literal = argument.is === 'literal' ? argument.value : undefined;
    return { size, itemSize: declared ?? itemSize ?? scope.fallbackSize, literal };
  });
  return {
    cost: total(parts) + largest(node.overloads.map(({ cost }) => cost?.(...extents) ?? 1)),
    size: Math.min(largest(node.overloads.map(({ size }) => size?.(...extents) ?? plainSize(node.type))), unbounded),
    itemSize,
  };
}

function estimateLoop({ kind, range, variables, filter, body, type }: Loop, outer: Scope): Estimate {
  const ranged = estimate(range, outer);
  const { name, parameters } = range.type ?? dyn;
  const sizes = parameters.map((item) => ranged.itemSize ?? item.maxSize ?? outer.fallbackSize);
  if (name === 'list' && variables.length === 2) sizes.unshift(1);
  const locals = new Map(outer.locals);
  variables.forEach((variable, index) => locals.set(variable, sizes[index] ?? outer.fallbackSize));
  const scope = { ...outer, locals };
  const result = estimate(body, scope);
  const [once, each] = loopCosts[kind];
  const count = name === 'optional' ? 1 : ranged.size;
  const cost = ranged.cost + once + count * (each + result.cost + (filter ? estimate(filter, scope).cost : 0));
  const bounded = Math.min(cost, unbounded);
  if (type?.name === 'list' || type?.name === 'map') return { cost: bounded, size: count, itemSize: result.size };
  return { cost: bounded, size: plainSize(type) };
}
