import type { Extension } from '../../extension.ts';

export const clusterKinds: Extension = { kinds: [] };
