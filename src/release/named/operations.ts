// The operations that change a release. Each may be killed at any point and run again.
import { hasReason, ignoring } from '../../api/errors.ts';
import { Namespace } from '../../api/generated/core-v1.ts';
import { messageOf, PinnaceError } from '../../base/errors.ts';
import type { Client } from '../../client/client.ts';
import { identityOf, type Resource } from '../resource.ts';
import type { Deadline } from '../wait/await-all.ts';
import { waitForDelete, type WaitOptions, waitWithJobs } from '../wait/wait.ts';
import { type Changes, presentAfter } from '../write/changes.ts';
import { deleteAll, type DeleteOptions, update } from '../write/write.ts';
import { baselineOf } from './baseline.ts';
import {
  beginRevision,
  endRevision,
  forgetRevisions,
  manifestOf,
  type Revision,
  type StoredRevision,
} from './history.ts';
import { isHook, isHookThatNeverRuns, type Operation, runHooks } from './hooks.ts';
import { belongsTo, isHomeOf, type ReleaseName } from './ownership.ts';
import type { PlanOptions } from './plan.ts';

export interface Release extends ReleaseName {
  readonly client: Client;
  readonly history: readonly StoredRevision[];
  /** The identities of objects that bear its mark and yet are not to be touched. */
  readonly spared?: ReadonlySet<string>;
}

export interface RolloutOptions extends PlanOptions, WaitOptions {
  /** Until every resource is ready and every Job complete. Hooks are always awaited. */
  readonly wait?: boolean;
  readonly createNamespace?: boolean;
}

export interface RemovalOptions extends Omit<DeleteOptions, 'owns'>, Deadline, Pick<PlanOptions, 'hooks'> {
  /** Until the resources are gone. */
  readonly wait?: boolean;
}

export interface Rollout extends Revision {
  readonly changes: Changes;
}

/** A revision was begun and did not succeed. `cause` is a `PartialFailure`, a `WaitError` or a hook's failure. */
export class ReleaseError extends PinnaceError {
  override readonly name: string = 'ReleaseError';
}

const keptRevisions = 10;

export async function rollOut(
  release: Release,
  { operation, description, manifest }: { operation: Operation; description: string; manifest: readonly Resource[] },
  given: RolloutOptions,
): Promise<Rollout> {
  const { client, name, namespace, history } = release;
  const fieldValidation = given.validate === false ? undefined : ('Strict' as const);
  const options = { ...given, fieldValidation, owns: ownershipOf(release) };
  const home = manifest.find((resource) => isHomeOf(release, resource));
  // Pruning the release's own namespace would take the release with it.
  const originals = baselineOf(history).filter((old) => home || !isHomeOf(release, old));
  const revision = (history.at(-1)?.summary.revision ?? 0) + 1;
  const begin = (): ReturnType<typeof beginRevision> =>
    beginRevision(client, { name, namespace, revision, description }, manifest);

  options.signal?.throwIfAborted();
  const record = await begin().catch(async (error: unknown) => {
    if (!hasReason(error, 'NotFound')) throw error;
    await createHome(release, home, options);
    return begin();
  });
  try {
    for (const resource of manifest.filter(isHookThatNeverRuns))
      options.onProgress?.({ resource, state: 'skipped', message: 'it is a test, or a hook for an unknown event' });
    await runHooks(client, `pre-${operation}`, manifest, options);
    const targets = manifest.filter((resource) => !isHook(resource));
    const changes = await update(client, originals, targets, options);
    if (options.wait) await waitWithJobs(client, presentAfter(changes), options);
    await runHooks(client, `post-${operation}`, manifest, options);
    const deployed = await endRevision(client, record, 'deployed', description);
    await forgetRevisions(client, history.slice(0, 1 - keptRevisions)).catch(ignoring('Forbidden'));
    return { ...deployed, changes };
  } catch (error) {
    // Where the cluster is out of reach the revision stays pending, which blocks nothing.
    await endRevision(client, record, 'failed', `${description} failed: ${messageOf(error)}`).catch(() => undefined);
    throw new ReleaseError(`revision ${revision} of release "${name}" failed: ${messageOf(error)}`, { cause: error });
  }
}

/** The history goes after the resources, and the namespace that holds it after that. */
export async function remove(release: Release, given: RemovalOptions): Promise<Changes> {
  const { client, history } = release;
  const options = { ...given, owns: ownershipOf(release) };
  const manifest = history.slice(-1).flatMap(manifestOf);
  const resources = baselineOf(history);
  const deleteSome = async (atHome: boolean): Promise<Changes> => {
    const some = resources.filter((resource) => isHomeOf(release, resource) === atHome);
    const changes = await deleteAll(client, some, options);
    if (options.wait) await waitForDelete(client, changes.deleted, { ...options, onProgress: undefined });
    return changes;
  };

  await runHooks(client, 'pre-delete', manifest, options);
  const changes = await deleteSome(false);
  await runHooks(client, 'post-delete', manifest, options);
  await forgetRevisions(client, history);
  const { deleted, kept } = await deleteSome(true);
  return { ...changes, deleted: [...changes.deleted, ...deleted], kept: [...changes.kept, ...kept] };
}

function ownershipOf(release: Release): (live: Resource) => boolean {
  return (live) => belongsTo(release, live) && !release.spared?.has(identityOf(live));
}

async function createHome(
  { client, namespace }: Release,
  home: Resource | undefined,
  { createNamespace, fieldManager = 'pinnace' }: RolloutOptions,
): Promise<void> {
  if (!home && !createNamespace)
    throw new PinnaceError(`the namespace "${namespace}" does not exist: create it, or use --create-namespace.`);
  await client
    .create(home ?? Namespace.of({ metadata: { name: namespace } }), { fieldManager })
    .catch(ignoring('AlreadyExists'));
}
