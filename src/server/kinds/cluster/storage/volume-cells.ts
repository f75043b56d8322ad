import type { ObjectMeta } from '../../../../api/generated/meta-v1.ts';
import type { Frozen } from '../../../../base/json.ts';

const abbreviations = { ReadWriteOnce: 'RWO', ReadOnlyMany: 'ROX', ReadWriteMany: 'RWX', ReadWriteOncePod: 'RWOP' };

export function accessModesCell(modes: readonly string[] = []): string {
  return Object.entries(abbreviations)
    .flatMap(([mode, abbreviation]) => (modes.includes(mode) ? abbreviation : []))
    .join(',');
}

export function phaseCell({ metadata, status }: Frozen<{ metadata: ObjectMeta; status: { phase?: string } }>): string {
  return metadata.deletionTimestamp ? 'Terminating' : (status.phase ?? '');
}
