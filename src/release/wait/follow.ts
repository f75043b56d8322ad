import { ApiError, hasReason } from '../../api/errors.ts';
import type { KindName, Shared } from '../../api/kind.ts';
import { realClock } from '../../base/clock.ts';
import { delay } from '../../base/delay.ts';
import { type Client, withKind } from '../../client/client.ts';
import { pathOf } from '../../client/discovery.ts';
import type { ApiRequest } from '../../client/transport.ts';

export interface Selection {
  readonly kind: KindName;
  readonly namespace: string | undefined;
  readonly names: ReadonlySet<string>;
  /** Replays what happened after this resourceVersion, in place of starting from the present. */
  readonly since?: string;
}

export interface Follower {
  /** `object` is undefined while there is none of that name. */
  see(name: string, object: Shared | undefined): void;
  /** A failure that is being retried, or undefined once the server answers again. */
  trouble(error: unknown): void;
}

interface ObjectList {
  readonly items: readonly Shared[] | null;
  readonly metadata: { readonly resourceVersion: string };
}

/** Tells of each state of some named objects until the signal aborts. Unlike an informer, it rejects when refused. */
export async function follow(
  client: Client,
  { kind, namespace, names, since }: Selection,
  follower: Follower,
  signal: AbortSignal,
): Promise<void> {
  const [first = ''] = names;
  const fieldSelector = names.size === 1 ? `metadata.name=${first.replaceAll(/[\\,=]/g, '\\$&')}` : undefined;
  let version = since;
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      const path = pathOf(await client.discovery.locate(kind), namespace);
      const request: ApiRequest = { method: 'GET', path, query: { fieldSelector }, signal };
      if (version === undefined) {
        const { items, metadata } = (await client.transport.send(request)) as ObjectList;
        const byName = new Map(items?.map((item) => [item.metadata.name, withKind(kind, item)]));
        for (const name of names) follower.see(name, byName.get(name));
        version = metadata.resourceVersion;
      }
      if (signal.aborted) return;
      follower.trouble(undefined);
      const query = { fieldSelector, watch: true, allowWatchBookmarks: true, resourceVersion: version };
      await client.transport.watch({ ...request, query }, ({ type, object }) => {
        [failures, version] = [0, object.metadata.resourceVersion];
        if (type !== 'BOOKMARK' && names.has(object.metadata.name))
          follower.see(object.metadata.name, type === 'DELETED' ? undefined : object);
      });
    } catch (error) {
      if (hasReason(error, 'Expired', 'Gone')) version = undefined;
      else if (hasReason(error, 'NotFound')) return names.forEach((name) => follower.see(name, undefined));
      else if (error instanceof ApiError && error.code < 500 && error.code !== 429) throw error;
      else if (!signal.aborted) follower.trouble(error);
    }
    await delay(realClock, Math.min(2000, 25 * 2 ** failures), signal);
  }
}
