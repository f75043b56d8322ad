// How a terminating namespace says what it is waiting for.
import { withCondition } from '../../api/conditions.ts';
import type { NamespaceCondition } from '../../api/generated/core-v1.ts';
import { type Shared, splitApiVersion } from '../../api/kind.ts';
import { groupBy } from '../../base/collections.ts';
import type { LocatedKind } from '../../client/discovery.ts';

/** What is left of one resource after its objects were asked to go. */
export interface Remainder {
  readonly resource: LocatedKind;
  readonly objects: readonly Shared['metadata'][];
  readonly error?: string;
}

export function deletionConditions(
  conditions: readonly NamespaceCondition[] = [],
  remainders: readonly Remainder[],
  undiscovered: readonly string[],
  now: number,
): readonly NamespaceCondition[] {
  const errors = remainders.flatMap(({ error }) => error ?? []);
  const resources = remainders
    .filter(({ objects }) => objects.length > 0)
    .map(({ resource: { plural, apiVersion }, objects }) => {
      return `${plural}.${splitApiVersion(apiVersion).group} has ${objects.length} resource instances`;
    });
  const held = remainders.flatMap(({ objects }) => objects.flatMap(({ finalizers = [] }) => finalizers));
  const finalizers = Array.from(
    groupBy(held, String),
    ([name, uses]) => `${name} in ${uses.length} resource instances`,
  );
  const statements = [
    statement('NamespaceDeletionDiscoveryFailure', undiscovered, {
      without: ['ResourcesDiscovered', 'All resources successfully discovered'],
      with: ['DiscoveryFailed', `Discovery failed for some groups, ${undiscovered.length} failing`],
    }),
    {
      type: 'NamespaceDeletionGroupVersionParsingFailure',
      status: 'False',
      reason: 'ParsedGroupVersions',
      message: 'All legacy kube types successfully parsed',
    },
    statement('NamespaceDeletionContentFailure', errors, {
      without: ['ContentDeleted', 'All content successfully deleted, may be waiting on finalization'],
      with: ['ContentDeletionFailed', `Failed to delete all resource types, ${errors.length} remaining`],
    }),
    statement('NamespaceContentRemaining', resources, {
      without: ['ContentRemoved', 'All content successfully removed'],
      with: ['SomeResourcesRemain', 'Some resources are remaining'],
    }),
    statement('NamespaceFinalizersRemaining', finalizers, {
      without: ['ContentHasNoFinalizers', 'All content-preserving finalizers finished'],
      with: ['SomeFinalizersRemain', 'Some content in the namespace has finalizers remaining'],
    }),
  ];
  return statements.reduce((all, condition) => withCondition(all, condition, now), conditions);
}

function statement(
  type: string,
  obstacles: readonly string[],
  wording: Record<'with' | 'without', [reason: string, message: string]>,
): NamespaceCondition {
  const [reason, message] = obstacles.length > 0 ? wording.with : wording.without;
  if (obstacles.length === 0) return { type, status: 'False', reason, message };
  return { type, status: 'True', reason, message: `${message}: ${obstacles.toSorted().join(', ')}` };
}
