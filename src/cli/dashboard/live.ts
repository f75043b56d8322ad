import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import type { KindName, KubeObject, Shared } from '../../api/kind.ts';
import { realClock } from '../../base/clock.ts';
import { delay } from '../../base/delay.ts';
import { onAbort } from '../../base/environment.ts';
import { messageOf } from '../../base/errors.ts';
import type { Informer } from '../../reconcile/informer.ts';
import type { Look, Observer } from './observer.ts';
import type { Update } from './shapes.ts';

const calmMs = 150;
/** Ages and usage change without an event. */
const refreshMs = 5000;

/** Sends the view as one line of JSON, and again whenever it differs, until the signal aborts. */
export async function sendLive(
  view: (look: Look) => unknown,
  given: { readonly observer: Observer; readonly query: URLSearchParams; readonly signal: AbortSignal },
  response: ServerResponse,
): Promise<void> {
  const { observer, signal } = given;
  const followed = new Map<Informer<KubeObject>, () => void>();
  let wake = (): void => {};
  const follow = <T extends KubeObject>(kind: KindName): Shared<T>[] => {
    const informer = observer.informerOf(kind);
    if (!followed.has(informer))
      followed.set(
        informer,
        informer.onChange(() => wake()),
      );
    return informer.list() as Shared<T>[];
  };

  onAbort(signal, () => wake());
  try {
    for (let sent = ''; !signal.aborted; await delay(realClock, calmMs, signal)) {
      const woken = new AbortController();
      wake = () => woken.abort();
      let update: Update<unknown>;
      try {
        update = { value: await view({ ...given, follow }) };
      } catch (error) {
        update = { error: messageOf(error) };
      }
      const line = `${JSON.stringify(update)}\n`;
      if (line !== sent && !response.write((sent = line))) await once(response, 'drain', { signal });
      await delay(realClock, refreshMs, woken.signal);
    }
  } finally {
    for (const unfollow of followed.values()) unfollow();
  }
}
