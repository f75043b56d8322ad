import type { Resource } from './registry.ts';
import type { Server } from './server.ts';

export interface User {
  readonly username: string;
  readonly uid?: string;
  readonly groups: readonly string[];
  readonly extra?: Readonly<Record<string, readonly string[]>>;
}

/** What a request asks for, in the terms of authorization. Absent parts are empty. */
export interface Attributes {
  readonly user: User;
  /** Such as `list` or `deletecollection`. For a path that is no resource, the HTTP method in lower case. */
  readonly verb: string;
  readonly path: string;
  readonly group: string;
  readonly version: string;
  /** Empty for a path that is no resource, such as /healthz. */
  readonly plural: string;
  readonly subresource: string;
  /** For a Namespace object, its own name. */
  readonly namespace: string;
  /** For a list or watch, the name that its field selector asks for. */
  readonly name: string;
  readonly fieldSelector?: string;
}

/** One authorized request for a resource, on its way through the pipeline. */
export interface Call {
  readonly server: Server;
  readonly user: User;
  readonly verb: string;
  readonly resource: Resource;
  readonly subresource: string;
  /** Empty for a resource outside namespaces, and for all namespaces. */
  readonly namespace: string;
  /** Empty for a collection, and so for a POST that creates. */
  readonly name: string;
  readonly query: URLSearchParams;
  readonly dryRun: boolean;
  /** Who owns the fields that it writes. */
  readonly manager: string;
  /** Its signal aborts when the caller has gone. It is made on first use, which most calls never pay for. */
  readonly lifetime: { readonly signal: AbortSignal };
  /** What the write relies on in other objects, by the rule's name, where another server may change those. */
  guards?: Map<string, () => boolean>;
  /** Sends a Warning header. */
  warn(text: string): void;
}
