import type { LabelSelector } from '../../api/generated/meta-v1.ts';
import { labelKey, labelValue } from '../../api/names.ts';
import type { Frozen } from '../../base/json.ts';
import type { At } from './field-path.ts';
import { validateLabels } from './metadata.ts';

export function validateLabelSelector(selector: Frozen<LabelSelector> | null | undefined, at: At<LabelSelector>): void {
  validateLabels(selector?.matchLabels, at.matchLabels);
  at.matchExpressions.each(selector?.matchExpressions, ({ key, operator, values }, at) => {
    if (operator === 'In' || operator === 'NotIn') {
      at.values.present(values, "must be specified when `operator` is 'In' or 'NotIn'");
    } else if (operator !== 'Exists' && operator !== 'DoesNotExist') {
      at.operator.invalid(operator, 'not a valid selector operator');
    } else if (values?.length) {
      at.values.forbidden("may not be specified when `operator` is 'Exists' or 'DoesNotExist'");
    }
    at.key.follows(key, labelKey);
    at.values.each(values, (value, at) => at.follows(value, labelValue));
  });
}
