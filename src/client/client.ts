import { badRequest, ignoring } from '../api/errors.ts';
import type { DeleteOptions as DeleteBody } from '../api/generated/meta-v1.ts';
import type { Kind, KindName, KubeObject, ObjectName, Stored } from '../api/kind.ts';
import { clone, type Frozen, type Thawed } from '../base/json.ts';
import { Discovery, type LocatedKind, pathOf } from './discovery.ts';
import type { ApiRequest, Transport } from './transport.ts';

export interface ClientOptions {
  /** For calls that name none. It is `default` if left out. */
  readonly namespace?: string;
  readonly fieldManager?: string;
  /** Hears of each write that succeeded and gave an object back. */
  readonly onWrite?: (object: Frozen<KubeObject>) => void;
}

export interface CallOptions {
  readonly signal?: AbortSignal;
}

export interface WriteOptions extends CallOptions {
  readonly subresource?: string;
  readonly dryRun?: boolean;
  readonly fieldManager?: string;
  readonly fieldValidation?: 'Ignore' | 'Warn' | 'Strict';
}

export interface ListOptions extends CallOptions {
  readonly namespace?: string;
  readonly allNamespaces?: boolean;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
}

export interface DeleteOptions extends CallOptions, Pick<DeleteBody, 'gracePeriodSeconds' | 'preconditions'> {
  readonly propagationPolicy?: 'Background' | 'Foreground' | 'Orphan';
  readonly dryRun?: boolean;
}

/** Says which object is meant: the object itself will do. */
export type Identified = Frozen<KubeObject>;

const patchTypes = {
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
} as const;

/** Reads and writes the objects of one cluster. What it returns is the caller's to change. */
export class Client {
  readonly transport: Transport;
  readonly discovery: Discovery;
  readonly namespace: string;
  readonly #options: ClientOptions;

  constructor(transport: Transport, options: ClientOptions = {}, discovery: Discovery = new Discovery(transport)) {
    this.transport = transport;
    this.discovery = discovery;
    this.namespace = options.namespace ?? 'default';
    this.#options = options;
  }

  /** A cheap copy on the same connection. */
  with(options: ClientOptions): Client {
    return new Client(this.transport, { ...this.#options, ...options }, this.discovery);
  }

  async get<T extends KubeObject>(
    kind: Kind<T>,
    name: string | ObjectName,
    { signal }: CallOptions = {},
  ): Promise<Stored<T>> {
    return this.request({
      method: 'GET',
      path: await this.pathTo(kind, typeof name === 'string' ? { name } : name),
      signal,
    });
  }

  /** As `get`, but an absent object is undefined. */
  find<T extends KubeObject>(
    kind: Kind<T>,
    name: string | ObjectName,
    options?: CallOptions,
  ): Promise<Stored<T> | undefined> {
    return this.get(kind, name, options).catch(ignoring('NotFound'));
  }

  async list<T extends KubeObject>(kind: Kind<T>, options: ListOptions = {}): Promise<Stored<T>[]> {
    const { items } = await this.request<{ items: Stored<T>[] }>({
      method: 'GET',
      ...(await this.#selection(kind, options)),
    });
    return items.map((item) => withKind(kind, item));
  }

  async create<T extends Identified>(object: T, options: WriteOptions = {}): Promise<Result<T>> {
    const path = pathOf(await this.discovery.locate(object), object.metadata.namespace ?? this.namespace);
    return this.#write({ method: 'POST', path, body: object }, options);
  }

  /** Fails with Conflict if the object has changed since its `resourceVersion`. */
  async update<T extends Identified>(object: T, options: WriteOptions = {}): Promise<Result<T>> {
    return this.#write(
      { method: 'PUT', path: await this.pathTo(object, object.metadata, options.subresource), body: object },
      options,
    );
  }

  updateStatus<T extends Identified>(object: T, options: WriteOptions = {}): Promise<Result<T>> {
    return this.update(object, { ...options, subresource: 'status' });
  }

  /** A merge patch, unless `type` says otherwise. */
  async patch<T extends Identified>(
    object: T,
    patch: object,
    options: WriteOptions & { readonly type?: keyof typeof patchTypes } = {},
  ): Promise<Result<T>> {
    const path = await this.pathTo(object, object.metadata, options.subresource);
    return this.#write(
      { method: 'PATCH', path, body: patch, contentType: patchTypes[options.type ?? 'merge'] },
      options,
    );
  }

  /** Server-side apply. `force` takes over fields that another manager owns. */
  async apply<T extends Identified>(
    object: T,
    options: WriteOptions & { readonly force?: boolean } = {},
  ): Promise<Result<T>> {
    const path = await this.pathTo(object, object.metadata, options.subresource);
    const fieldManager = options.fieldManager ?? this.#options.fieldManager ?? 'pinnace';
    const request = {
      path,
      body: object,
      contentType: 'application/apply-patch+yaml',
      query: { force: options.force },
    };
    return this.#write({ method: 'PATCH', ...request }, { ...options, fieldManager });
  }

  /** Posts to a subresource of `parent`, as for a Binding, an Eviction or a TokenRequest. */
  async post<Reply = unknown>(
    parent: Identified,
    subresource: string,
    body: object,
    options: WriteOptions = {},
  ): Promise<Reply> {
    return this.#write(
      { method: 'POST', path: await this.pathTo(parent, parent.metadata, subresource), body },
      options,
    );
  }

  async delete(object: Identified, options: DeleteOptions = {}): Promise<void> {
    await this.#write(
      { method: 'DELETE', path: await this.pathTo(object, object.metadata), body: deleteBody(options) },
      options,
    );
  }

  async deleteAllOf(kind: KindName, options: ListOptions & DeleteOptions = {}): Promise<void> {
    await this.transport.send({
      method: 'DELETE',
      ...(await this.#selection(kind, options)),
      body: deleteBody(options),
    });
  }

  /** Any request that is answered in JSON. */
  async request<Reply = unknown>(request: ApiRequest): Promise<Reply> {
    const reply = await this.transport.send(request);
    return (this.transport.sharesObjects ? clone(reply) : reply) as Reply;
  }

  async pathTo(kind: KindName, { name, namespace }: Partial<ObjectName>, subresource?: string): Promise<string> {
    if (!name) throw badRequest(`this ${kind.kind} needs a name`);
    return pathOf(await this.discovery.locate(kind), namespace ?? this.namespace, name, subresource);
  }

  async #selection(kind: KindName, options: ListOptions): Promise<Omit<ApiRequest, 'method'>> {
    const { allNamespaces, namespace = this.namespace, labelSelector, fieldSelector, signal } = options;
    const located: LocatedKind = await this.discovery.locate(kind);
    return {
      path: pathOf(located, allNamespaces ? undefined : namespace),
      query: { labelSelector, fieldSelector },
      signal,
    };
  }

  async #write<Reply>(request: ApiRequest, options: WriteOptions): Promise<Reply> {
    const { dryRun, fieldManager = this.#options.fieldManager, fieldValidation, signal } = options;
    const query = { ...request.query, dryRun: dryRun ? 'All' : undefined, fieldManager, fieldValidation };
    const reply = await this.request<Partial<KubeObject> | undefined>({ ...request, query, signal });
    if (!dryRun && reply?.metadata?.resourceVersion) this.#options.onWrite?.(reply as KubeObject);
    return reply as Reply;
  }
}

/** What the server answers to a write of `T`. */
type Result<T> = Thawed<T> extends KubeObject ? Stored<Thawed<T>> : Stored;

function deleteBody({ gracePeriodSeconds, preconditions, propagationPolicy, dryRun }: DeleteOptions): DeleteBody {
  return {
    apiVersion: 'v1',
    kind: 'DeleteOptions',
    gracePeriodSeconds,
    preconditions,
    propagationPolicy,
    dryRun: dryRun ? ['All'] : undefined,
  };
}

/** Kubernetes leaves the kind out of a built-in list's items, and out of an object that is cut down to its metadata. */
export function withKind<T extends Frozen<KubeObject>>({ apiVersion, kind }: KindName, item: T): T {
  return item.kind === kind ? item : { ...item, kind, apiVersion };
}
