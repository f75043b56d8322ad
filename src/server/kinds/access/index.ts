import type { Extension } from '../../extension.ts';

export const accessKinds: Extension = { kinds: [] };
