import type { TypedLocalObjectReference } from '../../../../api/generated/core-v1.ts';
import { dnsSubdomain, pathSegment } from '../../../../api/names.ts';
import type { At } from '../../../validation/field-path.ts';
import { requireName } from '../../workloads/checks.ts';

export function validateReference(reference: TypedLocalObjectReference, at: At<TypedLocalObjectReference>): void {
  at.apiGroup.follows(reference.apiGroup ?? undefined, dnsSubdomain);
  requireName(reference.kind, pathSegment, at.kind);
  requireName(reference.name, pathSegment, at.name);
}
