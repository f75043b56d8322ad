import { hasReason, ignoring } from '../../api/errors.ts';
import { APIService } from '../../api/generated/apiregistration-v1.ts';
import { Namespace } from '../../api/generated/core-v1.ts';
import type { ObjectName, Shared } from '../../api/kind.ts';
import { messageOf, PinnaceError } from '../../base/errors.ts';
import { equal } from '../../base/json.ts';
import type { DiscoveredResource } from '../../client/discovery.ts';
import type { ControllerContext } from '../../reconcile/context.ts';
import { Controller } from '../../reconcile/controller.ts';
import type { Change } from '../../reconcile/informer.ts';
import { inBatches, isSameStatus, writeStatus } from '../writes.ts';
import { deletionConditions, type Remainder } from './namespace-conditions.ts';
import { type Follower, followMetadata, listMetadata, resourceName } from './resources.ts';

const ownFinalizer = 'kubernetes';

function isContent(resource: DiscoveredResource): boolean {
  const isAlias = resourceName(resource) === 'events.events.k8s.io';
  return resource.namespaced && !isAlias && resource.verbs.includes('list') && resource.verbs.includes('delete');
}

function isOwnReport({ type, old, object }: Change<Namespace>): boolean {
  return type === 'modified' && !equal(old?.status.conditions, object.status.conditions);
}

/** Empties a terminating namespace, and then lets it go. */
export function runNamespaces(context: ControllerContext): void {
  const { client, clock, informers } = context;
  /** For each namespace, the resources in which something is yet to go. */
  const awaited = new Map<string, Map<string, Follower>>();

  async function reconcile({ name }: ObjectName): Promise<void> {
    // Not from the cache, in which a namespace may linger after a new one has taken its name.
    const namespace = await client.find(Namespace, name);
    if (!namespace?.metadata.deletionTimestamp || !namespace.spec.finalizers?.includes(ownFinalizer)) {
      return awaitChanges(name, []);
    }
    const { resources, failed } = await client.discovery.resources();
    const remainders = await removeContent(name, resources.filter(isContent));
    awaitChanges(name, remainders);

    const conditions = deletionConditions(namespace.status.conditions, remainders, failed, clock.now());
    const status = { ...namespace.status, conditions };
    const isEmpty = remainders.length + failed.length === 0;
    if (isEmpty && isSameStatus(namespace.status, status)) return finalize(namespace);
    await writeStatus<Shared<Namespace>>(client, namespace, status);
    const obstacles = [
      ...failed.map((version) => `${version} does not answer`),
      ...remainders.flatMap(({ error }) => error ?? []),
    ];
    if (obstacles.length > 0) throw new PinnaceError(`cannot empty the namespace ${name}: ${obstacles.join('; ')}`);
    // One more pass, after that write, finds what was still being created during this one.
    if (isEmpty) controller.queue.add({ name });
  }

  /** Pods go first, so that none runs on without the policies that confined it. */
  async function removeContent(namespace: string, resources: readonly DiscoveredResource[]): Promise<Remainder[]> {
    const removeEach = async (chosen: readonly DiscoveredResource[]): Promise<Remainder[]> =>
      (await Promise.all(chosen.map((resource) => removeAllOf(namespace, resource)))).flat();
    const pods = await removeEach(resources.filter((resource) => resourceName(resource) === 'pods'));
    return pods.length > 0 ? pods : removeEach(resources);
  }

  async function removeAllOf(namespace: string, resource: DiscoveredResource): Promise<Remainder[]> {
    const { apiVersion, kind, verbs } = resource;
    const options = { namespace, propagationPolicy: 'Background' } as const;
    try {
      let objects = await listMetadata(client, resource, { namespace });
      const standing = objects.filter(({ deletionTimestamp }) => !deletionTimestamp);
      if (standing.length > 0) {
        await (verbs.includes('deletecollection')
          ? client.deleteAllOf(resource, options)
          : inBatches(standing, (metadata) =>
              client.delete({ apiVersion, kind, metadata }, options).catch(ignoring('NotFound')),
            ));
        objects = await listMetadata(client, resource, { namespace });
      }
      return objects.length > 0 ? [{ resource, objects }] : [];
    } catch (error) {
      return hasReason(error, 'NotFound', 'MethodNotAllowed')
        ? []
        : [{ resource, objects: [], error: messageOf(error) }];
    }
  }

  function awaitChanges(name: string, remainders: readonly Remainder[]): void {
    const before = awaited.get(name) ?? new Map<string, Follower>();
    const after = new Map<string, Follower>();
    for (const { resource } of remainders.filter(({ objects }) => objects.length > 0)) {
      after.set(resourceName(resource), before.get(resourceName(resource)) ?? follow(name, resource));
    }
    for (const [key, follower] of before) if (!after.has(key)) follower.stop();
    if (after.size > 0) awaited.set(name, after);
    else awaited.delete(name);
  }

  function follow(name: string, resource: Remainder['resource']): Follower {
    const follower = followMetadata(context, resource, name);
    const lookAgain = (): void => controller.queue.add({ name });
    follower.informer.onChange(({ type, old, object }) => {
      if (type !== 'modified' || old?.metadata.finalizers?.length !== object.metadata.finalizers?.length) lookAgain();
    });
    // The last object may have gone before the informer began.
    void follower.informer.synced.then(lookAgain);
    return follower;
  }

  async function finalize(namespace: Shared<Namespace>): Promise<void> {
    const finalizers = namespace.spec.finalizers?.filter((finalizer) => finalizer !== ownFinalizer);
    await client.update({ ...namespace, spec: { finalizers } }, { subresource: 'finalize' });
  }

  const isTerminating = ({ metadata }: Shared): boolean => metadata.deletionTimestamp !== undefined;
  const allTerminating = (): ObjectName[] =>
    informers
      .of(Namespace)
      .list()
      .filter(isTerminating)
      .map(({ metadata }) => metadata);
  const controller = new Controller(context, { name: 'namespace', reconcile, workers: 8 })
    .for(Namespace, (change) => isTerminating(change.object) && !isOwnReport(change))
    .watches(APIService, allTerminating, ({ type }) => type !== 'added');
}
