// Checks a history against a store that does one thing at a time. Every answer names revisions, so the one possible
// order of the writes is known, and each other operation needs only a place in it that agrees with real time.
import { getOrCreate } from '../../../src/base/collections.ts';
import type { History, Operation, Version, WatchRun } from './model.ts';

/** From its revision on, a key has this value, or none. */
interface Change {
  readonly key: string;
  readonly revision: number;
  readonly value: string | undefined;
  /** A deletion that no watcher saw, as when the server died, may have ended it at a revision that nobody knows. */
  mayBeGone?: boolean;
}

class Violation extends Error {}

function demand(holds: unknown, rule: string, evidence: unknown): asserts holds {
  if (!holds) throw new Violation(`${rule}: ${JSON.stringify(evidence)}`);
}

/** The first rule that is broken, with the evidence. */
export function violationIn(history: History): string | undefined {
  try {
    const log = new Log(history);
    checkWrites(log, history.operations);
    checkRealTime(log, history.operations);
    for (const run of history.watches) checkWatch(log, run);
    return undefined;
  } catch (error) {
    if (error instanceof Violation) return error.message;
    throw error;
  }
}

/** Every change that anybody saw. */
class Log {
  readonly changes: Change[];
  readonly byKey = new Map<string, Change[]>();

  constructor({ operations, watches }: History) {
    const seen = new Map<number, Change>();
    const note = ({ key, revision, value }: Change) => {
      const known = getOrCreate(seen, revision, () => ({ key, revision, value }));
      demand(known.key === key && known.value === value, 'a revision was used twice', [known, { key, value }]);
    };
    for (const { outcome } of operations) {
      if (outcome.is === 'version') note(outcome.version);
      if (outcome.is === 'listed') outcome.versions.forEach(note);
    }
    for (const { listed, events } of watches) {
      listed.forEach(note);
      for (const event of events) note(event.type === 'DELETED' ? { ...event, value: undefined } : event);
    }
    this.changes = [...seen.values()].sort((a, b) => a.revision - b.revision);
    for (const change of this.changes) getOrCreate(this.byKey, change.key, () => []).push(change);

    for (const { request, outcome } of operations) {
      if (request.is !== 'delete' || (outcome.is !== 'deleted' && outcome.is !== 'unknown')) continue;
      const next = this.after(request.key, request.expected);
      if (!next || next.value !== undefined) this.at(request.key, request.expected).mayBeGone = true;
    }
  }

  at(key: string, revision: number): Change {
    return this.byKey.get(key)?.[this.#countUpTo(key, revision) - 1] ?? { key, revision: 0, value: undefined };
  }

  after(key: string, revision: number): Change | undefined {
    return this.byKey.get(key)?.[this.#countUpTo(key, revision)];
  }

  /** The first revision from `from` on at which the key is as wanted. */
  firstWhere(key: string, from: number, isWanted: (state: Change) => boolean): number | undefined {
    for (let state: Change | undefined = this.at(key, from); state; state = this.after(key, state.revision))
      if (isWanted(state)) return Math.max(from, state.revision);
    return undefined;
  }

  #countUpTo(key: string, revision: number): number {
    const changes = this.byKey.get(key) ?? [];
    let [low, high] = [0, changes.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (changes[middle].revision <= revision) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

const mayBeAbsent = (state: Change) => state.value === undefined || state.mayBeGone === true;
const mayHaveHappened = ({ outcome }: Operation) => ['version', 'deleted', 'unknown'].includes(outcome.is);

/** Each change comes from one request that was not refused, and that request's condition held. */
function checkWrites(log: Log, operations: readonly Operation[]): void {
  const causes = new Map<string | number, Operation>();
  for (const operation of operations.filter(mayHaveHappened)) {
    const { request, outcome } = operation;
    if ('value' in request) causes.set(request.value, operation);
    if (request.is !== 'delete' || (outcome.is === 'unknown' && causes.has(request.expected))) continue;
    demand(causes.get(request.expected)?.outcome.is !== 'deleted', 'a version was deleted twice', operation);
    causes.set(request.expected, operation);
  }
  for (const change of log.changes) {
    const before = log.at(change.key, change.revision - 1);
    const id = change.value ?? before.revision;
    const { request } = causes.get(id) ?? {};
    demand(request && 'key' in request && request.key === change.key, 'a change has no request of its own', change);
    causes.delete(id);
    const held = 'expected' in request ? request.expected === before.revision : mayBeAbsent(before);
    demand(held, 'a write was stored against its condition', { request, before, change });
    const wasDeleted = request.is === 'update' && causes.get(before.revision)?.outcome.is === 'deleted';
    demand(!wasDeleted, 'a version was both updated and deleted', change);
    if (request.is === 'update') before.mayBeGone = false;
  }
}

/** Gives each operation the earliest place that fits. None may lie before the place of one that ended before it began. */
function checkRealTime(log: Log, operations: readonly Operation[]): void {
  const revisionOf = new Map(log.changes.map(({ value, revision }) => [value, revision]));
  const answered = operations.filter(({ outcome }) => outcome.is !== 'unknown').sort((a, b) => a.ended - b.ended);
  const places = new Map<Operation, number>();
  let [floor, passed] = [0, 0];
  for (const operation of operations.toSorted((a, b) => a.began - b.began)) {
    while (answered[passed]?.ended < operation.began) floor = Math.max(floor, places.get(answered[passed++]));
    const place = placeOf(operation, floor, log, revisionOf);
    demand(place !== undefined && place >= floor, 'an operation is not linearizable', { ...operation, floor });
    places.set(operation, place);
  }
}

function placeOf({ request, outcome }: Operation, floor: number, log: Log, revisionOf: Map<string, number>) {
  if (request.is === 'list') {
    if (outcome.is !== 'listed') return floor;
    checkList(log, outcome.revision, outcome.versions);
    return outcome.revision;
  }
  const first = (isWanted: (state: Change) => boolean) => log.firstWhere(request.key, floor, isWanted);
  /** A write comes after all that was seen before it began. One that nobody saw has no place to check. */
  const written = (revision: number | undefined) =>
    revision === undefined ? floor : revision > floor ? revision : undefined;

  if (outcome.is === 'absent') return first(mayBeAbsent);
  if (outcome.is === 'conflict')
    return first(
      ({ value, revision }) => value !== undefined && !('expected' in request && revision === request.expected),
    );
  if (request.is === 'get')
    return outcome.is === 'version' ? first(({ revision }) => revision === outcome.version.revision) : floor;
  if (request.is !== 'delete') return written(revisionOf.get(request.value));
  const next = log.after(request.key, request.expected);
  return outcome.is === 'deleted' && next?.value === undefined ? written(next?.revision) : floor;
}

function checkList(log: Log, revision: number, versions: readonly Version[]): void {
  for (const key of log.byKey.keys()) {
    const [state, listed] = [log.at(key, revision), versions.filter((version) => version.key === key)];
    const agrees =
      listed.length === 0 ? mayBeAbsent(state) : listed.length === 1 && listed[0].revision === state.revision;
    demand(agrees, 'a list is not the state at its revision', { revision, listed, state });
  }
}

function checkWatch(log: Log, { from, listed, events, upTo }: WatchRun): void {
  checkList(log, from, listed);
  const values = new Map(listed.map(({ key, value }) => [key, value]));
  const due = log.changes.filter(({ revision }) => revision > from && revision <= upTo);
  events.forEach(({ revision }, index) =>
    demand(revision > (events[index - 1]?.revision ?? from), 'a watch is out of order', events[index]),
  );
  due.forEach((change, index) =>
    demand(events[index]?.revision === change.revision, 'a watch missed a change', change),
  );
  for (const event of events) {
    const [{ type, key, value }, known] = [event, values.get(event.key)];
    const fits = type === 'DELETED' ? known === value : (type === 'ADDED') === (known === undefined);
    demand(fits, 'an event does not follow from those before it', event);
    if (type === 'DELETED') values.delete(key);
    else values.set(key, value);
  }
}
