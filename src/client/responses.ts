// Reading what an API server sends over HTTP.
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { ApiError } from '../api/errors.ts';
import type { Status } from '../api/generated/meta-v1.ts';
import { parseJson } from '../base/json.ts';
import type { WatchEvent } from './transport.ts';

export async function refusalIn(body: Readable, code: number | undefined): Promise<ApiError> {
  const message = await text(body);
  return new ApiError(
    message.startsWith('{')
      ? (parseJson(message) as Status)
      : { code, message, reason: code === 404 ? 'NotFound' : '' },
  );
}

/** Ends as `Transport.watch` does. */
export async function readWatchEvents(
  open: () => Promise<Readable>,
  onEvent: (event: WatchEvent) => void,
  signal: AbortSignal | undefined,
): Promise<void> {
  try {
    for await (const line of createInterface({ input: await open() })) {
      const event = parseJson(line) as WatchEvent | { type: 'ERROR'; object: Status };
      if (event.type === 'ERROR') throw new ApiError(event.object);
      onEvent(event);
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  }
}
