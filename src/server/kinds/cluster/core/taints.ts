// What keeps pods off a Node: its taints, and two annotations that are older than those.
import { canonicalize } from '../../../../api/canonical.ts';
import type { Taint } from '../../../../api/generated/core-v1.ts';
import { labelKey, labelValue } from '../../../../api/names.ts';
import { definitionSchema, type Schema } from '../../../../api/schema.ts';
import type { Labels } from '../../../../api/selectors.ts';
import { messageOf } from '../../../../base/errors.ts';
import type { At } from '../../../validation/field-path.ts';
import { requireOneOf } from '../../workloads/checks.ts';
import { taintEffects } from '../../workloads/pod-spec/node-selection.ts';
import { noRepeats } from '../rules.ts';

const taintsKey = 'scheduler.alpha.kubernetes.io/taints';
const avoidPodsKey = 'scheduler.alpha.kubernetes.io/preferAvoidPods';

export function validateTaints(taints: Taint[] | undefined, at: At): void {
  const unique = noRepeats();
  at.each(taints, ({ key, value, effect }, at) => {
    at.key.follows(key, labelKey);
    at.value.follows(value, labelValue);
    requireOneOf(effect, taintEffects, at.effect);
    unique({ key, effect }, at);
  });
}

function decode(text: string | undefined, schema: Schema, at: At): unknown {
  try {
    return text ? canonicalize(schema, JSON.parse(text)) : undefined;
  } catch (error) {
    return at.invalid(text, messageOf(error));
  }
}

export function validateSchedulingAnnotations(annotations: Labels | undefined, at: At): void {
  const taintList: Schema = { type: 'list', listType: 'atomic', items: definitionSchema('core.v1.Taint') };
  validateTaints(decode(annotations?.[taintsKey], taintList, at) as Taint[] | undefined, at.child(taintsKey));
  decode(annotations?.[avoidPodsKey], { type: 'map', values: { type: 'json' } }, at.child('AvoidPods'));
}
