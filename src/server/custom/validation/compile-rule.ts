import type { ValidationRule } from '../../../api/generated/apiextensions-v1.ts';
import { compile, type Compiled, requireType } from '../../cel/program.ts';
import { type Type, typeNamed } from '../../cel/types.ts';
import { memberOf, type Props } from '../props.ts';

export interface CompiledRule extends Readonly<ValidationRule> {
  readonly check: Compiled;
  readonly explain: Compiled | undefined;
}

export function compileRule(rule: ValidationRule, self: Type): CompiledRule {
  const variables = { self, oldSelf: rule.optionalOldSelf ? typeNamed('optional', self) : self };
  const check = requireType(compile(rule.rule, variables), ['bool'], () => 'cel expression must evaluate to a bool');
  if (!rule.messageExpression) return { ...rule, check, explain: undefined };
  const explain = requireType(
    compile(rule.messageExpression, variables),
    ['string'],
    () => 'must evaluate to a string',
  );
  return { ...rule, check, explain };
}

export interface FieldStep {
  readonly key: string;
  readonly isMapKey: boolean;
  readonly schema: Props;
}

/** Reads a path such as `.spec.labels['a.b']`. Undefined if it is malformed, or leaves the schema. */
export function resolveFieldPath(path: string, root: Props): FieldStep[] | undefined {
  const steps: FieldStep[] = [];
  let read = 0;
  for (const [step, plain, quoted = ''] of path.matchAll(/\.([^.[\]]+)|\['((?:\\.|[^'\\])*)'\]/gy)) {
    const key = plain ?? quoted.replaceAll(/\\(.)/g, '$1');
    const parent = steps.at(-1)?.schema ?? root;
    const schema = memberOf(parent, key);
    if (!schema) return undefined;
    steps.push({ key, isMapKey: !parent.properties, schema });
    read += step.length;
  }
  return read === path.length ? steps : undefined;
}
