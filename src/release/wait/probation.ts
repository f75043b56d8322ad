// A container without a probe is ready from its start, so one that crashes at once is ready for a moment.
import type { PodSpec } from '../../api/generated/core-v1.ts';
import type { Shared } from '../../api/kind.ts';
import { valueAt } from '../../base/json.ts';

const [shortestMs, longestMs] = [100, 1500];

/** How long a ready object must stay so. A cluster that was slow to start a pod is slow to notice its end. */
export function probationOf(live: Shared, waitedMs: number): number {
  const pod = valueAt(live, live.kind === 'Pod' ? ['spec'] : ['spec', 'template', 'spec']) as PodSpec | undefined;
  const isUnproven = pod?.containers.some(({ readinessProbe, startupProbe }) => !readinessProbe && !startupProbe);
  if (!isUnproven || valueAt(live, ['spec', 'minReadySeconds'])) return 0;
  return Math.min(longestMs, Math.max(shortestMs, waitedMs / 2));
}
