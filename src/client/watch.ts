import type { KindName } from '../api/kind.ts';
import { realClock } from '../base/clock.ts';
import { delay } from '../base/delay.ts';
import { onAbort } from '../base/environment.ts';
import { backOffMs, isTransient } from './errors.ts';
import { pagesOf } from './pages.ts';
import type { ApiRequest, Transport, WatchEvent } from './transport.ts';

const mostUnread = 10_000;

/** What exists and then each change, or with a version only the changes after it. */
export async function* eventsOf(
  transport: Transport,
  kind: KindName,
  request: ApiRequest,
  version: string | undefined,
): AsyncGenerator<WatchEvent, void> {
  const { signal = new AbortController().signal } = request;
  try {
    // A watch from no version, or from 0, tells of what exists in no order, and so cannot be resumed halfway.
    if (!version || version === '0') {
      for await (const { items, resourceVersion } of pagesOf(transport, kind, request, undefined)) {
        version = resourceVersion;
        for (const object of items) if (!signal.aborted) yield { type: 'ADDED', object };
      }
    }
    for (let failures = 0; !signal.aborted; failures++) {
      const query = { ...request.query, watch: true, allowWatchBookmarks: true, resourceVersion: version };
      let failure: unknown;
      try {
        for await (const event of oneWatch(transport, { ...request, query })) {
          failures = 0;
          version = event.object.metadata.resourceVersion;
          if (event.type !== 'BOOKMARK' && !signal.aborted) yield event;
        }
      } catch (error) {
        if (!isTransient(error)) throw error;
        failure = error;
      }
      await delay(realClock, backOffMs(failures, failure), signal);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}

/** Hangs up when the reader falls far behind, so that what is unread waits on the server and not in memory. */
async function* oneWatch(transport: Transport, request: ApiRequest): AsyncGenerator<WatchEvent, void> {
  const hangUp = new AbortController();
  const forget = onAbort(request.signal, () => hangUp.abort());
  const unread: WatchEvent[] = [];
  let isOpen = true;
  let wake = (): void => {};
  const watching = transport.watch({ ...request, signal: hangUp.signal }, (event) => {
    if (unread.push(event) >= mostUnread) hangUp.abort();
    wake();
  });
  const end = (): void => {
    isOpen = false;
    wake();
  };
  watching.then(end, end);
  try {
    while (isOpen || unread.length > 0) {
      if (unread.length === 0) await new Promise<void>((resolve) => (wake = resolve));
      yield* unread.splice(0);
    }
    await watching;
  } finally {
    forget();
    hangUp.abort();
  }
}
