import type { AdmissionPlugin } from '../extension.ts';
import type { Server } from '../server.ts';

/** In Kubernetes' order. All mutate in turn, and later all validate. */
export function admissionChain(_server: Server): AdmissionPlugin[] {
  return [];
}
