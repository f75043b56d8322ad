// What a namespace's labels ask of its pods.
import type { Labels } from '../../../api/selectors.ts';
import type { At } from '../../validation/field-path.ts';

const levels = ['privileged', 'baseline', 'restricted'] as const;
const modes = ['enforce', 'audit', 'warn'] as const;
const prefix = 'pod-security.kubernetes.io/';
const versionForm = /^(?:latest|v1\.(0|[1-9]\d*))$/;

export interface Standard {
  readonly level: (typeof levels)[number];
  /** The minor version of Kubernetes whose rules count. Infinity is the latest. */
  readonly minor: number;
}

export type Policy = Readonly<Record<(typeof modes)[number], Standard>>;

export function describeStandard({ level, minor }: Standard): string {
  return `"${level}:${minor === Infinity ? 'latest' : `v1.${minor}`}"`;
}

export function isStricter(a: Standard, b: Standard): boolean {
  return levels.indexOf(a.level) > levels.indexOf(b.level);
}

export function policyOf(labels: Labels = {}): Policy {
  const standardOf = (mode: string, fallback: Standard = { level: 'privileged', minor: Infinity }): Standard => {
    const version = labels[`${prefix}${mode}-version`];
    return {
      level: levels.find((level) => level === labels[prefix + mode]) ?? fallback.level,
      minor: version === undefined ? fallback.minor : Number(versionForm.exec(version)?.[1] ?? Infinity),
    };
  };
  const enforce = standardOf('enforce');
  // What is enforced on pods is worth a warning on their templates.
  const warn = standardOf('warn', `${prefix}warn` in labels ? undefined : enforce);
  return { enforce, audit: standardOf('audit'), warn };
}

export function validatePolicyLabels(labels: Labels | undefined, at: At): void {
  for (const mode of modes) {
    const [levelKey, versionKey] = [prefix + mode, `${prefix}${mode}-version`];
    const [level, version] = [labels?.[levelKey], labels?.[versionKey]];
    if (level !== undefined && !levels.some((known) => known === level))
      at.item(levelKey).invalid(level, `must be one of ${levels.join(', ')}`);
    if (version !== undefined && !versionForm.test(version))
      at.item(versionKey).invalid(version, 'must be "latest" or "v1.x"');
  }
}
