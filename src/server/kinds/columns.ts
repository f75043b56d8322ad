import type { KubeObject, Shared } from '../../api/kind.ts';
import { formatAge } from '../../api/time.ts';

export function ageOf(time: string | null | undefined, now: number): string {
  return time ? formatAge(now - Date.parse(time)) : '<unknown>';
}

/** The cell of an Age column. */
export function age({ metadata }: Pick<Shared<KubeObject>, 'metadata'>, now: number): string {
  return ageOf(metadata.creationTimestamp, now);
}
