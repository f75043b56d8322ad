import type { Extension } from '../../extension.ts';

export const workloadKinds: Extension = { kinds: [] };
