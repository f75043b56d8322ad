// Which pool takes a Machine or a Volume.
import type { Shared } from '../../api/kind.ts';
import { untoleratedTaints } from '../../api/placement.ts';
import { unitsOf } from '../../api/quantity.ts';
import { hasLabels, type Labels } from '../../api/selectors.ts';
import { compareText } from '../../base/collections.ts';
import type { Frozen } from '../../base/json.ts';
import type { Reference, Toleration } from '../api/common.ts';
import type { MachinePool } from '../api/compute.ts';
import type { VolumePool } from '../api/storage.ts';
import { type Amounts, shortages } from '../room.ts';

export interface Demand {
  readonly className: string;
  readonly selector?: Labels;
  readonly tolerations?: Frozen<Toleration[]>;
  readonly amounts?: Amounts;
  /** The pools that hold what it will be used with. */
  readonly preferred?: readonly (string | undefined)[];
}

export interface Offer {
  readonly pool: Shared<MachinePool> | Shared<VolumePool>;
  readonly classes?: Frozen<Reference[]>;
  /** What is left out has no limit. */
  readonly room?: Amounts;
}

export type Placement = { readonly pool: string } | { readonly why: string };

/** Of the pools that fit, the first preferred one, or else the one with the most free memory. */
export function place(demand: Demand, offers: readonly Offer[]): Placement {
  const freeMemory = ({ room }: Offer): number => (room?.memory ? unitsOf(room.memory) : Number.MAX_VALUE);
  const verdicts = offers
    .toSorted((a, b) => freeMemory(b) - freeMemory(a) || compareText(a.pool.metadata.name, b.pool.metadata.name))
    .map((offer) => ({ pool: offer.pool.metadata.name, obstacle: obstacleIn(offer, demand) }));
  const fitting = verdicts.flatMap(({ pool, obstacle }) => (obstacle ? [] : pool));
  const chosen = demand.preferred?.find((pool) => pool && fitting.includes(pool)) ?? fitting[0];
  if (chosen) return { pool: chosen };
  const reasons = verdicts.slice(0, 5).map(({ pool, obstacle }) => `pool ${pool} ${obstacle}`);
  return { why: `0/${offers.length} pools are available: ${reasons.join('; ') || 'there is none'}` };
}

function obstacleIn(
  { pool, classes, room }: Offer,
  { className, selector, tolerations, amounts }: Demand,
): string | undefined {
  const { metadata, spec, status } = pool;
  if (metadata.deletionTimestamp) return 'is being deleted';
  if (!hasLabels(selector, metadata.labels)) return 'does not match the selector';
  if (status?.state !== 'Ready' && status?.state !== 'Available') {
    const cause = status?.conditions?.find((condition) => condition.status !== 'True')?.message;
    return `is ${status?.state ?? 'Pending'}${cause ? `: ${cause}` : ''}`;
  }
  const [taint] = untoleratedTaints(spec?.taints, tolerations);
  if (taint) return `has the untolerated taint ${taint.key}`;
  const lacking = shortages(amounts, room).join(' and ');
  if (lacking) return `has no room: insufficient ${lacking}`;
  return classes?.some(({ name }) => name === className) ? undefined : `does not offer the class ${className}`;
}
