import { ApiError, hasReason } from '../api/errors.ts';
import type { KindName, Shared } from '../api/kind.ts';
import { realClock } from '../base/clock.ts';
import { delay } from '../base/delay.ts';
import type { Environment } from '../base/environment.ts';
import type { Client } from '../client/client.ts';
import { pathOf } from '../client/discovery.ts';
import { backOffMs, ConnectionError, isTransient } from '../client/errors.ts';
import { type Page, pagesOf, withKind } from '../client/pages.ts';
import type { ApiRequest, Delivery, Transport, WatchEvent } from '../client/transport.ts';

export interface Selection {
  /** All namespaces if left out. */
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  /** Over HTTP, asks for nothing but each object's metadata. */
  readonly metadataOnly?: boolean;
}

export interface Follower {
  onList(items: readonly Shared[], version: string): void;
  onEvent(event: WatchEvent): void;
  onFailure(error: unknown): void;
}

const metadataType = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';
export const metadataListType = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';
const promptRetries = 3;
/** Each page costs a round trip in which neither side works. */
const pageSize = 2500;
/** A watch that lasts this long was a success, even if nothing happened. */
const healthyWatchMs = 10_000;
/** For a list that was too slow for the client's own timeout, and so might never come within it. */
const patiently: Delivery = { timeoutMs: 120_000 };

/** @internal Lists once and then watches until the signal aborts. It lists again only when the server cannot resume. */
export async function listAndWatch(
  client: Client,
  kind: KindName,
  { namespace, labelSelector, fieldSelector, metadataOnly }: Selection,
  { log, pending, signal }: Pick<Environment, 'log' | 'pending' | 'signal'>,
  follower: Follower,
): Promise<void> {
  const { transport, discovery } = client;
  const [listType, eventType] = metadataOnly && !transport.sharesObjects ? [metadataListType, metadataType] : [];
  let version: string | undefined;
  let delivery: Delivery | undefined;
  for (let failures = 0; !signal.aborted; failures++) {
    let [failure, watchedSince]: [unknown, number] = [undefined, Infinity];
    try {
      const path = pathOf(await discovery.locate(kind), namespace);
      const request: ApiRequest = { method: 'GET', path, query: { labelSelector, fieldSelector }, signal };
      if (version === undefined) {
        const { items, resourceVersion } = await listAll(transport, kind, {
          ...request,
          accept: listType,
          isSharedList: true,
          delivery,
        });
        follower.onList(items, (version = resourceVersion));
      }
      const query = { ...request.query, watch: true, allowWatchBookmarks: true, resourceVersion: version };
      watchedSince = performance.now();
      await transport.watch({ ...request, query, accept: eventType }, ({ type, object }) => {
        failures = 0;
        version = object.metadata.resourceVersion;
        follower.onEvent({ type, object: withKind(kind, object) });
      });
    } catch (error) {
      if (signal.aborted) return;
      if (version === undefined && error instanceof ConnectionError && error.reason === 'Timeout') delivery = patiently;
      if (!canResumeAfter(error)) version = undefined;
      const isNews = failures > 2 || hasReason(error, 'Forbidden', 'Unauthorized');
      log[isNews ? 'warn' : 'debug'](`cannot follow ${kind.kind}`, { error });
      follower.onFailure((failure = error));
    }
    if (performance.now() - watchedSince > healthyWatchMs) failures = 0;
    const pause = delay(realClock, backOffMs(failures, failure), signal);
    // A cluster is not settled while a cache is about to catch up, but one that keeps failing must not hold it for ever.
    await (failures < promptRetries ? pending.track(`resuming the watch of ${kind.kind}`, pause) : pause);
  }
}

/** In pages over HTTP, so that neither side holds the text of a whole list, unless they expire before the last. */
async function listAll(transport: Transport, kind: KindName, request: ApiRequest): Promise<Page> {
  const gather = async (limit?: number): Promise<Page> => {
    const pages: Page[] = [];
    for await (const page of pagesOf(transport, kind, request, limit)) pages.push(page);
    return { items: pages.flatMap(({ items }) => items), resourceVersion: pages[0]?.resourceVersion ?? '' };
  };
  if (transport.sharesObjects) return gather();
  return gather(pageSize).catch((error: unknown) => (hasReason(error, 'Expired') ? gather() : Promise.reject(error)));
}

/** A server that has gone back to an older state calls our version too large. */
function canResumeAfter(error: unknown): boolean {
  const causes = error instanceof ApiError ? error.details?.causes : undefined;
  return isTransient(error) && !causes?.some(({ reason }) => reason === 'ResourceVersionTooLarge');
}
