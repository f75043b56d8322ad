import { Pod } from '../../../api/generated/core-v1.ts';
import type { Index } from '../../../reconcile/informer.ts';
import type { Informers } from '../../../reconcile/informers.ts';

export function podsByNode(informers: Informers): Index<Pod> {
  return informers.of(Pod).index('spec.nodeName', ({ spec }) => [spec.nodeName]);
}
