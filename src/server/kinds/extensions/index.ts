import type { Extension } from '../../extension.ts';
import { customResourceDefinition } from './custom-resource-definition.ts';
import { DefinitionLifecycle } from './definition/lifecycle.ts';

export const extensionKinds: Extension = {
  kinds: [customResourceDefinition],
  start: (server) => new DefinitionLifecycle(server).start(),
};
