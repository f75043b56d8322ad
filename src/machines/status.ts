// Controllers and the pool agent each write their own part of a status.
import type { Shared } from '../api/kind.ts';
import { timestamp } from '../api/time.ts';
import { type Frozen, equal, isList } from '../base/json.ts';
import type { Client } from '../client/client.ts';
import type { Attachment } from './api/compute.ts';

/** Writes the given fields over the status, if that changes it. An undefined one is removed. */
export async function changeStatus<T extends Shared & { readonly status?: object }>(
  client: Client,
  object: T,
  fields: NonNullable<T['status']>,
): Promise<void> {
  const status = { ...object.status, ...fields };
  if (!equal(asStored(status), asStored(object.status))) await client.updateStatus({ ...object, status });
}

function asStored(status: object = {}): unknown {
  return JSON.parse(
    JSON.stringify(status, (_, value: unknown) => (isList(value) && value.length === 0 ? undefined : value)),
  );
}

/** The time of a field's last change, given that it now has this value. */
export function transitionTime(
  value: string | undefined,
  old: string | undefined,
  since: string | undefined,
  now: number,
): string | undefined {
  return value === old ? since : timestamp(now);
}

/** An entry for each of the spec's, and then those that have left the spec but are still plugged in. */
export function updateAttachments<Entry extends Frozen<Attachment>>(
  listed: readonly { readonly name: string }[] = [],
  old: readonly Entry[] = [],
  now: number,
  changesFor: (name: string) => Partial<Entry>,
): Entry[] {
  const names = new Set([...listed, ...old].map(({ name }) => name));
  const entries = [...names].map((name) => {
    const before = old.find((entry) => entry.name === name);
    const entry = { name, state: 'Detached', ...before, ...changesFor(name) } as Entry;
    return {
      ...entry,
      lastStateTransitionTime: transitionTime(entry.state, before?.state, before?.lastStateTransitionTime, now),
      lastPhaseTransitionTime: transitionTime(entry.phase, before?.phase, before?.lastPhaseTransitionTime, now),
    };
  });
  return entries.filter(({ state }, index) => index < listed.length || state === 'Attached');
}

/** Adds or removes a finalizer, and gives whether that took a write. */
export async function setFinalizer(
  client: Client,
  object: Shared,
  finalizer: string,
  wanted: boolean,
): Promise<boolean> {
  const { finalizers: old = [], resourceVersion } = object.metadata;
  if (old.includes(finalizer) === wanted) return false;
  const finalizers = wanted ? [...old, finalizer] : old.filter((name) => name !== finalizer);
  await client.patch(object, { metadata: { resourceVersion, finalizers } });
  return true;
}
