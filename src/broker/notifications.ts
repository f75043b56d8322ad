import type { ListMeta } from '../api/generated/meta-v1.ts';
import type { Kind, KubeObject } from '../api/kind.ts';
import { realClock } from '../base/clock.ts';
import { delay } from '../base/delay.ts';
import { onAbort } from '../base/environment.ts';
import type { CallOptions, Client } from '../client/client.ts';
import { pathOf } from '../client/discovery.ts';

export interface NotifyOptions extends CallOptions {
  /** Changes within this time of the first give one notification. It is a second if left out. */
  readonly burstMs?: number;
}

/** One notification to begin with, then one for each burst of changes. What changes while the reader is busy is not lost. */
export async function* notificationsOf<T extends KubeObject>(
  client: Client,
  kind: Kind<T>,
  selection: { readonly labelSelector?: string; readonly fieldSelector?: string },
  { burstMs = 1000, signal: outer }: NotifyOptions = {},
): AsyncGenerator<void, void> {
  const stop = new AbortController();
  const { signal } = stop;
  const forget = onAbort(outer, () => stop.abort());
  let hasChanged = false;
  let wake = (): void => {};
  const follow = async (resourceVersion: string | undefined): Promise<void> => {
    for await (const _ of client.watch(kind, { ...selection, resourceVersion, signal })) {
      hasChanged = true;
      wake();
    }
  };
  try {
    // Watching from a version that is older than the first notification leaves no gap.
    const path = pathOf(await client.discovery.locate(kind), client.namespace);
    const { metadata } = await client.request<{ metadata: ListMeta }>({
      method: 'GET',
      path,
      query: { ...selection, limit: 1 },
      signal,
    });
    const following = follow(metadata.resourceVersion);
    void following.catch(() => stop.abort()).finally(() => wake());
    while (!signal.aborted) {
      await delay(realClock, burstMs, signal);
      hasChanged = false;
      if (!signal.aborted) yield;
      if (!hasChanged && !signal.aborted) await new Promise<void>((resolve) => (wake = resolve));
    }
    await following;
  } catch (error) {
    if (!outer?.aborted) throw error;
  } finally {
    forget();
    stop.abort();
  }
}
