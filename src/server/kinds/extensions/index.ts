import type { Extension } from '../../extension.ts';
import { customResourceDefinition } from './custom-resource-definition.ts';
import { DefinitionLifecycle } from './definition/lifecycle.ts';
import { validatingAdmissionPolicyBinding } from './validating-admission-policy-binding.ts';
import { validatingAdmissionPolicy } from './validating-admission-policy.ts';

export const extensionKinds: Extension = {
  kinds: [customResourceDefinition, validatingAdmissionPolicy, validatingAdmissionPolicyBinding],
  start: (server) => new DefinitionLifecycle(server).start(),
};
