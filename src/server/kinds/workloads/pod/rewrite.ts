import type { Pod } from '../../../../api/generated/core-v1.ts';
import type { Complete } from '../../../../api/kind.ts';
import { equal } from '../../../../base/json.ts';
import type { Call } from '../../../call.ts';
import { canonicalCopy } from '../../../pipeline/decode.ts';
import { getStored, put } from '../../../pipeline/stored.ts';

/**
 * Changes the call's pod as the server itself: without admission, validation or a field owner. `change` runs again
 * whenever another write comes first, and throws to refuse.
 */
export async function rewritePod(call: Call, change: (pod: Complete<Pod>) => void): Promise<void> {
  for (;;) {
    const stored = getStored(call);
    const pod = canonicalCopy(call.resource, stored.object) as Complete<Pod>;
    change(pod);
    const changed = canonicalCopy(call.resource, pod);
    if (equal(changed, stored.object) || (await put(call, changed, stored))) return;
  }
}

/** What an action answers with. */
export const created = { kind: 'Status', apiVersion: 'v1', metadata: {}, status: 'Success', code: 201 } as const;
