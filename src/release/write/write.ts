// Creating, updating and deleting lists of resources, which have their namespaces by now.
import { setTimeout as sleep } from 'node:timers/promises';
import { hasReason, ignoring } from '../../api/errors.ts';
import { getOrCreate } from '../../base/collections.ts';
import { PinnaceError } from '../../base/errors.ts';
import { equal } from '../../base/json.ts';
import type { Client } from '../../client/client.ts';
import {
  annotationOf,
  definitionOf,
  findLive,
  identityOf,
  isDefinition,
  type Observed,
  type Resource,
} from '../resource.ts';
import { wait } from '../wait/wait.ts';
import { type Changes, type Done, Ledger } from './changes.ts';
import { batchesOf } from './order.ts';
import { contentOf, writeOne, type WriteOptions } from './write-one.ts';

export interface Ownership {
  /** Whether a live object may be changed or deleted. If left out, those that the given lists name may. */
  readonly owns?: (live: Resource) => boolean;
}

export interface UpdateOptions extends WriteOptions, Ownership {
  /** Takes over an object that exists and is not ours, which is otherwise an error. */
  readonly adopt?: boolean;
}

export interface DeleteOptions extends Observed, Ownership {
  /** `Background` if left out. */
  readonly propagationPolicy?: 'Background' | 'Foreground' | 'Orphan';
}

const retryDelaysMs = [10, 40, 150, 400, 1000];

export function create(client: Client, resources: readonly Resource[], options: WriteOptions = {}): Promise<Changes> {
  return writeAll(client, new Ledger(options), resources, options, async (target) => ({
    state: 'created',
    resource: await writeOne(client, { target }, { ...options, method: undefined }),
  }));
}

/** What left the list is deleted only once all else has been written. */
export async function update(
  client: Client,
  originals: readonly Resource[],
  targets: readonly Resource[],
  options: UpdateOptions = {},
): Promise<Changes> {
  const before = new Map(originals.map((resource) => [identityOf(resource), resource]));
  const ledger = new Ledger(options);
  await writeAll(client, ledger, targets, options, async (target) => {
    const [original, live] = [before.get(identityOf(target)), await findLive(client, target, options.signal)];
    if (live && !options.adopt && !(options.owns?.(live) ?? original))
      throw new PinnaceError('it exists already and is not ours: delete it, or ask to adopt it');
    const resource = await writeOne(client, { original, target, live }, options);
    return {
      state: !live ? 'created' : equal(contentOf(live), contentOf(resource)) ? 'unchanged' : 'updated',
      resource,
    };
  });
  for (const target of targets) before.delete(identityOf(target));
  return ledger.run(batchesOf([...before.values()], 'delete'), (gone) => deleteOne(client, gone, options));
}

/** It does not wait. An object that is gone already counts as deleted. */
export function deleteAll(
  client: Client,
  resources: readonly Resource[],
  options: DeleteOptions = {},
): Promise<Changes> {
  return new Ledger(options).run(batchesOf(resources, 'delete'), async (resource) =>
    isKept(resource) ? kept(resource) : deleteOne(client, resource, options),
  );
}

export function isKept(resource: Resource): boolean {
  return annotationOf(resource, 'helm.sh/resource-policy').trim().toLowerCase() === 'keep';
}

function kept(resource: Resource): Done {
  return { state: 'kept', resource, message: 'its resource policy is "keep"' };
}

async function deleteOne(client: Client, resource: Resource, options: DeleteOptions): Promise<Done> {
  const { owns, propagationPolicy = 'Background', signal } = options;
  const live = await findLive(client, resource, signal);
  if (!live) return { state: 'deleted', resource };
  if (isKept(live)) return kept(live);
  if (owns && !owns(live)) return { state: 'kept', resource: live, message: 'it is no longer ours' };
  const preconditions = { uid: live.metadata.uid };
  await client.delete(live, { propagationPolicy, preconditions, signal }).catch(ignoring('NotFound', 'Conflict'));
  return { state: 'deleted', resource: live };
}

function writeAll(
  client: Client,
  ledger: Ledger,
  resources: readonly Resource[],
  { signal }: Observed,
  write: (target: Resource) => Promise<Done>,
): Promise<Changes> {
  const definitions = resources.filter(isDefinition);
  const established = new Map<Resource, Promise<void>>();
  return ledger.run(batchesOf(resources, 'install'), async (target) => {
    const definition = definitionOf(target, definitions);
    if (definition)
      await getOrCreate(established, definition, () => wait(client, [definition], { timeout: '1m', signal }));
    for (const delayMs of retryDelaysMs) {
      try {
        return await write(target);
      } catch (error) {
        if (!isPassing(error, definition !== undefined)) throw error;
        await sleep(delayMs, undefined, { signal });
      }
    }
    return write(target);
  });
}

/** A server takes a moment to serve a definition that it has just accepted, and nothing tells when it does. */
function isPassing(error: unknown, isNewlyDefined: boolean): boolean {
  if (hasReason(error, 'Conflict')) return !error.details?.causes?.length;
  return (
    hasReason(error, 'TooManyRequests') || (isNewlyDefined && hasReason(error, 'NotFound', 'BadRequest', 'Invalid'))
  );
}
