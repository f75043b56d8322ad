// Finds a field in the text that it came from. Only errors need that, so the text is parsed again for them.
import { type Event, EVENT_ID, getScalarValue, parseEvents } from 'js-yaml';

export type FieldPath = readonly (string | number)[];

export function linesBefore(text: string, offset: number): number {
  let lines = 0;
  for (let at = text.indexOf('\n'); at >= 0 && at < offset; at = text.indexOf('\n', at + 1)) lines++;
  return lines;
}

/** Reads a path as the API server writes it: `spec.containers[0].env`, `data[a.b]`. */
export function parseFieldPath(text: string): FieldPath {
  return [...text.matchAll(/\[([^\]]*)\]|[^.[]+/g)].map(([step, key = step]) =>
    /^\[\d+\]$/.test(step) ? Number(key) : key,
  );
}

/** Where a field starts, or else the nearest parent that is written out. */
export function offsetOf(text: string, path: FieldPath): number {
  const events = eventsOf(text);
  let node = 1;
  let offset = startOf(events[node]);
  for (const step of path) {
    const child = childrenOf(events, node).find(({ label }, index) =>
      events[node]?.type === EVENT_ID.SEQUENCE
        ? index === step
        : label?.type === EVENT_ID.SCALAR && getScalarValue(text, label) === String(step),
    );
    if (!child) break;
    offset = Math.max(offset, startOf(child.label));
    node = child.node;
  }
  return offset;
}

function eventsOf(text: string): Event[] {
  try {
    return parseEvents(text, {});
  } catch {
    // JSON that is no YAML: the document's first line has to do.
    return [];
  }
}

/** `label` is the key of a mapping's entry, or a sequence's item itself. */
function childrenOf(events: readonly Event[], parent: number): { label: Event | undefined; node: number }[] {
  const children = [];
  const isMapping = events[parent]?.type === EVENT_ID.MAPPING;
  const end = after(events, parent) - 1;
  for (let at = parent + 1; at < end;) {
    const node = isMapping ? after(events, at) : at;
    children.push({ label: events[at], node });
    at = after(events, node);
  }
  return children;
}

function after(events: readonly Event[], node: number): number {
  let [at, depth] = [node, 0];
  do {
    const type = events[at++]?.type;
    if (type === EVENT_ID.MAPPING || type === EVENT_ID.SEQUENCE) depth++;
    else if (type === EVENT_ID.POP) depth--;
  } while (depth > 0 && at < events.length);
  return at;
}

function startOf(event: Event | undefined): number {
  if (event?.type === EVENT_ID.SCALAR) return event.valueStart;
  if (event?.type === EVENT_ID.ALIAS) return event.anchorStart;
  return event && 'start' in event ? event.start : 0;
}
