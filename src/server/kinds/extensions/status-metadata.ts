import type { KubeObject, Shared } from '../../../api/kind.ts';
import { clone } from '../../../base/json.ts';

/** For a status subresource through which no label, annotation or finalizer can change. */
export function keepMetadata(object: KubeObject, old: Shared): void {
  object.metadata = { ...clone(old.metadata), managedFields: object.metadata.managedFields };
}
