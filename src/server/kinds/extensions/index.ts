import type { Extension } from '../../extension.ts';

export const extensionKinds: Extension = { kinds: [] };
