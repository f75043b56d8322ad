import type { RuleWithOperations } from '../../api/generated/admissionregistration-v1.ts';
import type { Frozen } from '../../base/json.ts';
import type { At } from '../validation/field-path.ts';

export function defaultRule(rule: RuleWithOperations): void {
  rule.scope ??= '*';
}

export function validateRule(rule: Frozen<RuleWithOperations>, at: At<RuleWithOperations>): void {
  const { operations, apiGroups, apiVersions, resources, scope } = rule;
  validateChoices(operations, at.operations, 'operations');
  at.operations.each(operations, (operation, at) =>
    at.oneOf(operation, ['*', 'CONNECT', 'CREATE', 'DELETE', 'UPDATE']),
  );
  validateChoices(apiGroups, at.apiGroups, 'API groups');
  validateChoices(apiVersions, at.apiVersions, 'API versions');
  at.apiVersions.each(apiVersions, (version, at) => at.present(version));
  if (at.resources.present(resources)) validateResources(resources, at.resources);
  at.scope.oneOf(scope, ['*', 'Cluster', 'Namespaced']);
}

function validateChoices(choices: readonly string[] | undefined, at: At, what: string): void {
  if (at.present(choices) && choices.length > 1 && choices.includes('*'))
    at.invalid(choices, `if '*' is present, must not specify other ${what}`);
}

function validateResources(resources: readonly string[], at: At): void {
  const earlier = new Set<string>();
  at.each(resources, (path, at) => {
    if (!at.present(path) || !path.includes('/')) return;
    const [plural, ...subresource] = path.split('/');
    for (const wildcard of [`${plural}/*`, `*/${subresource.join('/')}`])
      if (earlier.has(wildcard)) at.invalid(path, `if '${wildcard}' is present, must not specify ${path}`);
    earlier.add(path);
  });
  if (resources.length > 1 && resources.includes('*/*'))
    at.invalid(resources, `if '*/*' is present, must not specify other resources`);
  // Kubernetes looks only at the last of the plain resources.
  const lastPlain = resources.findLast((path) => path && !path.includes('/'));
  if (resources.includes('*') && lastPlain !== '*')
    at.invalid(resources, `if '*' is present, must not specify other resources without subresources`);
}
