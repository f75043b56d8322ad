// The field and label selectors of an access review.
import type { FieldSelectorAttributes, ResourceAttributes } from '../../../api/generated/authorization-v1.ts';
import type { FieldSelectorRequirement } from '../../../api/generated/meta-v1.ts';
import { labelKey, labelValue } from '../../../api/names.ts';
import { parseFieldSelector, parseLabelSelector } from '../../../api/selectors.ts';
import type { At } from '../../validation/field-path.ts';

const labelOperators = ['In', 'NotIn', 'Exists', 'DoesNotExist'];
const fieldSigns = new Map([
  ['In', '='],
  ['NotIn', '!='],
]);

/** An unknown operator passes, because the asker may be newer than the server. */
export function validateSelector(
  { rawSelector, requirements }: FieldSelectorAttributes,
  at: At<FieldSelectorAttributes>,
  of: 'field' | 'label',
): void {
  if (rawSelector && requirements)
    at.rawSelector.invalid(rawSelector, 'may not be specified together with requirements');
  if (!rawSelector) at.requirements.present(requirements, 'requirements or rawSelector is required');
  at.requirements.each(requirements, ({ key, operator, values }, at) => {
    if (operator === 'In' || operator === 'NotIn') at.values.present(values, `the operator ${operator} needs values`);
    if (values && (operator === 'Exists' || operator === 'DoesNotExist'))
      at.values.forbidden(`the operator ${operator} takes no values`);
    if (of === 'field') return void at.key.present(key, 'must be specified');
    at.key.follows(key, labelKey);
    at.values.each(values, (value, at) => at.follows(value, labelValue));
  });
}

/** The field selector as text. What cannot be understood is left out, which only widens the question. */
export function readSelectors({ fieldSelector = {}, labelSelector = {} }: ResourceAttributes): {
  fieldSelector: string;
  evaluationError: string;
} {
  const fields = understood(
    fieldSelector,
    parseFieldSelector,
    ({ operator, values }) => fieldSigns.has(operator) && values?.length === 1,
  );
  const labels = understood(labelSelector, parseLabelSelector, ({ operator }) => labelOperators.includes(operator));
  const terms = fields.requirements.map(
    ({ key, operator, values: [value = ''] = [] }) =>
      `${key}${fieldSigns.get(operator)}${value.replaceAll(/[\\,=]/g, '\\$&')}`,
  );
  const errors = Object.entries({ fieldSelector: fields, labelSelector: labels }).flatMap(([name, { loss }]) =>
    loss ? [`spec.resourceAttributes.${name} ${loss} due to parse error`] : [],
  );
  return { fieldSelector: fields.rawSelector ?? terms.join(','), evaluationError: errors.join('; ') };
}

function understood(
  { rawSelector, requirements: all = [] }: FieldSelectorAttributes,
  parse: (text: string) => unknown,
  isKnown: (requirement: FieldSelectorRequirement) => boolean,
): { rawSelector?: string | undefined; requirements: FieldSelectorRequirement[]; loss?: string } {
  try {
    parse(rawSelector ?? '');
  } catch {
    return { requirements: [], loss: 'ignored' };
  }
  const requirements = all.filter(isKnown);
  if (requirements.length === all.length) return { rawSelector, requirements };
  return { requirements, loss: requirements.length > 0 ? 'partially ignored' : 'ignored' };
}
