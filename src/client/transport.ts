import type { Readable } from 'node:stream';
import type { KubeObject, Shared } from '../api/kind.ts';

export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

export interface ApiRequest {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** With its segments percent-encoded. */
  readonly path: string;
  readonly query?: Query;
  /** A JSON value, which the transport does not change or keep. */
  readonly body?: unknown;
  readonly contentType?: string;
  readonly accept?: string;
  readonly signal?: AbortSignal;
}

export interface WatchEvent<T = Shared<KubeObject>> {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  readonly object: T;
}

/** Carries requests to an API server, over HTTP or inside the process. Refusals are thrown as ApiError. */
export interface Transport {
  /** Whether results are the server's own objects, which must be copied before anyone changes them. */
  readonly sharesObjects: boolean;
  send(request: ApiRequest): Promise<unknown>;
  /** Resolves when the server ends the watch or the signal aborts. An ERROR event rejects. */
  watch(request: ApiRequest, onEvent: (event: WatchEvent) => void): Promise<void>;
  /** A response that is not JSON, such as a log. */
  read(request: ApiRequest): Promise<Readable>;
}

export function searchParamsOf(query: Query = {}): URLSearchParams {
  const params = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value !== undefined) params.append(name, String(value));
  return params;
}
