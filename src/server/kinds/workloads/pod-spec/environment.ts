import type { Container, EnvVar, EnvVarSource } from '../../../../api/generated/core-v1.ts';
import { configKey, dnsSubdomain, type NameRule } from '../../../../api/names.ts';
import type { At } from '../../../validation/field-path.ts';
import { requireName, setFields } from '../checks.ts';
import { validateFieldRef, validateResourceFieldRef } from './downward-api.ts';

const variableName: NameRule = (name) =>
  /^[ -<>-~]+$/.test(name)
    ? []
    : ["a valid environment variable name must consist only of printable ASCII characters other than '='"];

/** Kubernetes checks these names as prefixes, which may end in a dash. */
const sourceName: NameRule = (name) => dnsSubdomain(name.replace(/.-$/, 'a'));
const oneAtATime = 'may not have more than one field specified at a time';

function validateValueFrom({ value, valueFrom }: EnvVar, at: At<EnvVarSource>): void {
  if (!valueFrom) return;
  if (valueFrom.fieldRef) validateFieldRef(valueFrom.fieldRef, 'variable', at.fieldRef);
  if (valueFrom.resourceFieldRef) validateResourceFieldRef(valueFrom.resourceFieldRef, 'variable', at.resourceFieldRef);
  for (const field of setFields(valueFrom, ['configMapKeyRef', 'secretKeyRef'])) {
    at[field].name.follows(valueFrom[field]?.name ?? '', dnsSubdomain);
    requireName(valueFrom[field]?.key, configKey, at[field].key);
  }
  const count = setFields(valueFrom, ['fieldRef', 'resourceFieldRef', 'configMapKeyRef', 'secretKeyRef']).length;
  if (count === 0)
    at.invalid('', 'must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`');
  else if (value) at.invalid('', 'may not be specified when `value` is not empty');
  else if (count > 1) at.invalid('', oneAtATime);
}

export function validateEnvironment({ env, envFrom }: Container, at: At<Container>): void {
  at.env.each(env, (variable, at) => {
    requireName(variable.name, variableName, at.name);
    validateValueFrom(variable, at.valueFrom);
  });
  at.envFrom.each(envFrom, (source, atSource) => {
    atSource.prefix.follows(source.prefix, variableName);
    const given = setFields(source, ['configMapRef', 'secretRef']);
    for (const field of given) requireName(source[field]?.name, sourceName, atSource[field].name);
    if (given.length === 0) at.envFrom.invalid('', 'must specify one of: `configMapRef` or `secretRef`');
    if (given.length > 1) at.envFrom.invalid('', oneAtATime);
  });
}
