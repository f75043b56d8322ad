// Helm's hook annotations.
import { ignoring } from '../../api/errors.ts';
import { compareText } from '../../base/collections.ts';
import { messageOf, PinnaceError } from '../../base/errors.ts';
import type { Client } from '../../client/client.ts';
import { hookAnnotation } from '../manifest/build.ts';
import { annotationOf, findLive, isDefinition, labelOf, type Resource } from '../resource.ts';
import type { Deadline } from '../wait/await-all.ts';
import { wait, waitForDelete, watchUntilReady } from '../wait/wait.ts';
import { batchesOf } from '../write/order.ts';
import { create, type UpdateOptions } from '../write/write.ts';
import { refusalToAdopt } from './ownership.ts';

export type Operation = 'install' | 'upgrade' | 'rollback' | 'delete';
type HookEvent = `${'pre' | 'post'}-${Operation}`;
type HookOptions = Deadline & UpdateOptions & { readonly hooks?: boolean };

export function isHook(resource: Resource): boolean {
  return annotationOf(resource, hookAnnotation) !== '';
}

/** Tests, and events that Helm does not have either. */
export function isHookThatNeverRuns(resource: Resource): boolean {
  const runs = (event: string): boolean => /^(pre|post)-(install|upgrade|rollback|delete)$/.test(event);
  return isHook(resource) && !wordsOf(resource, hookAnnotation).some(runs);
}

/** In the order in which they run: by weight, then name, then kind. */
export function hooksFor(event: HookEvent, manifest: readonly Resource[]): Resource[] {
  const weightOf = (hook: Resource): number => Number.parseInt(annotationOf(hook, 'helm.sh/hook-weight'), 10) || 0;
  const hooks = manifest.filter((resource) => wordsOf(resource, hookAnnotation).includes(event));
  return batchesOf(hooks, 'install')
    .flat()
    .sort((a, b) => weightOf(a) - weightOf(b) || compareText(a.metadata.name ?? '', b.metadata.name ?? ''));
}

/** One at a time. Those that succeeded stay until the last has ended, since it may need them. */
export async function runHooks(
  client: Client,
  event: HookEvent,
  manifest: readonly Resource[],
  options: HookOptions,
): Promise<void> {
  if (options.hooks === false) return;
  const succeeded: Resource[] = [];
  const cleanUp = async (hook: Resource, policy: string): Promise<void> => {
    if (!options.signal?.aborted && wordsOf(hook, 'helm.sh/hook-delete-policy').includes(policy))
      await remove(client, hook, options);
  };
  try {
    for (const hook of hooksFor(event, manifest)) {
      let made: Resource | undefined;
      try {
        made = await start(client, hook, options);
        await (isDefinition(made) ? wait : watchUntilReady)(client, [made], options);
        succeeded.unshift(made);
      } catch (error) {
        if (made) await cleanUp(made, 'hook-failed');
        throw new PinnaceError(`the ${event} hook ${labelOf(hook)} failed: ${messageOf(error)}`, { cause: error });
      }
    }
  } finally {
    for (const hook of succeeded) await cleanUp(hook, 'hook-succeeded');
  }
}

/** What an earlier run left is replaced whatever its policy, or a killed apply could never be repeated. */
async function start(client: Client, hook: Resource, options: HookOptions): Promise<Resource> {
  const live = await findLive(client, hook, options.signal);
  if (live) {
    if (!options.adopt && !options.owns?.(live)) throw new PinnaceError(refusalToAdopt(live));
    if (!(await remove(client, live, options))) return live;
    await waitForDelete(client, [live], { ...options, onProgress: undefined });
  }
  const { created } = await create(client, [hook], options);
  return created[0] ?? hook;
}

/** A definition stays, as in Helm: its objects would go with it. */
async function remove(client: Client, hook: Resource, { signal, onProgress }: HookOptions): Promise<boolean> {
  if (isDefinition(hook)) return false;
  await client.delete(hook, { propagationPolicy: 'Background', signal }).catch(ignoring('NotFound'));
  onProgress?.({ resource: hook, state: 'deleted' });
  return true;
}

function wordsOf(resource: Resource, annotation: string): string[] {
  return annotationOf(resource, annotation)
    .split(',')
    .map((word) => word.trim().toLowerCase());
}
