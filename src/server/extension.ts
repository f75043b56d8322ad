// The ways in which a part of the server plugs into the pipeline.
import type { KubeObject, Shared } from '../api/kind.ts';
import type { MaybePromise } from '../base/collections.ts';
import type { Frozen } from '../base/json.ts';
import type { Attributes, Call } from './call.ts';
import type { Reply, Request } from './exchange.ts';
import type { Server } from './server.ts';
import type { KindDefinition } from './strategy.ts';

export interface Extension {
  readonly kinds?: readonly KindDefinition[];
  /** By path, such as `pods/eviction`. */
  readonly actions?: Readonly<Record<string, Action>>;
  readonly connectors?: Readonly<Record<string, Connector>>;
  /** Asked in turn about every authorized request that the registry does not serve. */
  readonly route?: (request: Request, attributes: Attributes, server: Server) => MaybePromise<Reply | undefined>;
  /** Runs once the store is loaded, before any outside request is served. Clean up on `server.signal`. */
  readonly start?: (server: Server) => MaybePromise<void>;
}

/** A subresource that takes a POST of another kind. The body is decoded and admitted; the result is sent with 201. */
export type Action = (body: KubeObject, call: Call) => Promise<unknown>;

/** A subresource that handles the request itself, as exec does. `rest` is the path after its name, such as `/a/b`. */
export type Connector = (request: Request, call: Call, rest: string) => Promise<Reply>;

export interface AdmissionRequest {
  readonly call: Call;
  readonly operation: 'CREATE' | 'UPDATE' | 'DELETE' | 'CONNECT';
  /** Empty while a generated name is not yet chosen. */
  readonly name: string;
  /** Absent for DELETE. On a subresource it may be of another kind, such as Scale. A mutator changes or replaces it. */
  object: KubeObject | undefined;
  readonly old: Shared | undefined;
  /** CreateOptions, UpdateOptions or DeleteOptions. */
  options(): Frozen<object> | undefined;
  /** Brings what a webhook returned into canonical form, with defaults. Throws if it does not fit the schema. */
  normalize(value: unknown): KubeObject;
  /** Given to the validators of a create or an update. The callback runs when the attempt ends, stored or not. */
  readonly afterwards?: Afterwards;
}

export type Afterwards = (callback: () => void) => void;

/** To refuse, throw an ApiError. These run on every write, so one that has nothing to do returns without a promise. */
export interface AdmissionPlugin {
  mutate?(request: AdmissionRequest): MaybePromise<void>;
  validate?(request: AdmissionRequest): MaybePromise<void>;
}

export interface Decision {
  readonly allowed: boolean;
  readonly reason?: string;
}
