import { badRequest, ignoring } from '../api/errors.ts';
import type { DeleteOptions as DeleteBody } from '../api/generated/meta-v1.ts';
import type { Kind, KindName, KubeObject, ObjectName, Stored } from '../api/kind.ts';
import { clone, type Frozen, type Thawed } from '../base/json.ts';
import { Discovery, type LocatedKind, pathOf } from './discovery.ts';
import type { Kubeconfig } from './kubeconfig.ts';
import type {
  CallOptions,
  ClientOptions,
  DeleteOptions,
  ExecOptions,
  ExecResult,
  ListOptions,
  LogsOptions,
  PageOptions,
  PortForward,
  PortForwardOptions,
  WatchOptions,
  WriteOptions,
} from './options.ts';
import { pagesOf, withKind } from './pages.ts';
import { linesOf } from './responses.ts';
import type { ApiRequest, Transport, WatchEvent } from './transport.ts';
import { tuned } from './tuned-transport.ts';

export type { CallOptions, ClientOptions, DeleteOptions, ListOptions, WriteOptions };
export { withKind };

/** A pod's name, in the client's namespace unless it has its own, or the pod itself. */
type PodName = string | ObjectName | Identified;

const podKind: LocatedKind = { apiVersion: 'v1', kind: 'Pod', plural: 'pods', namespaced: true };

/** Says which object is meant: the object itself will do. */
export type Identified = Frozen<KubeObject>;

const patchTypes = {
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
} as const;

/** Reads and writes the objects of one cluster. What it returns is the caller's to change. */
export class Client implements Disposable {
  readonly transport: Transport;
  readonly discovery: Discovery;
  readonly namespace: string;
  readonly #options: ClientOptions;

  constructor(transport: Transport, options: ClientOptions = {}, discovery?: Discovery) {
    this.transport = tuned(transport, options);
    this.discovery = discovery ?? new Discovery(this.transport);
    this.namespace = options.namespace ?? 'default';
    this.#options = options;
  }

  /** What goes before each path. It is empty unless the cluster is behind a proxy of another. */
  get pathPrefix(): string {
    return this.#options.pathPrefix ?? '';
  }

  /**
   * A cheap copy on the same connections. It shares the rate limit, unless it is given its own.
   *
   * @example
   * const impatient = client.with({ namespace: 'shop', timeoutMs: 2000, qps: 5 });
   */
  with(options: ClientOptions): Client {
    const merged = { ...this.#options, ...options };
    // Behind another prefix is another cluster, with its own kinds.
    const discovery = merged.pathPrefix === this.#options.pathPrefix ? this.discovery : undefined;
    return new Client(this.transport, merged, discovery);
  }

  /** A copy for what must be said on time or not at all: no rate limit, no retries, and the interval as its timeout. */
  withHeartbeat(intervalMs: number): Client {
    return this.with({ qps: Infinity, retries: 0, timeoutMs: intervalMs });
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

  /**
   * A list in pieces, all from one moment.
   *
   * @example
   * for await (const pods of client.pages(Pod, { allNamespaces: true })) count += pods.length;
   */
  async *pages<T extends KubeObject>(kind: Kind<T>, options: PageOptions = {}): AsyncGenerator<Stored<T>[], void> {
    const request: ApiRequest = { method: 'GET', ...(await this.#selection(kind, options)) };
    for await (const { items } of pagesOf(this.transport, kind, request, options.pageSize ?? 500))
      yield this.#owned(items) as Stored<T>[];
  }

  /**
   * Changes as they happen, until the loop is left or the signal aborts. A lost connection is resumed with nothing
   * missed. If the server has forgotten that point by then, it throws Expired; an informer would recover.
   *
   * @example
   * for await (const { type, object } of client.watch(Pod)) console.log(type, object.metadata.name);
   */
  async *watch<T extends KubeObject>(
    kind: Kind<T>,
    options: WatchOptions = {},
  ): AsyncGenerator<WatchEvent<Stored<T>>, void> {
    const { eventsOf } = await import('./watch.ts');
    const request: ApiRequest = { method: 'GET', ...(await this.#selection(kind, options)) };
    for await (const event of eventsOf(this.transport, kind, request, options.resourceVersion))
      yield this.#owned(event) as WatchEvent<Stored<T>>;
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

  /** Sets the replicas of anything that has a scale subresource. */
  async scale(object: Identified, replicas: number, options: WriteOptions = {}): Promise<void> {
    await this.patch(object, { spec: { replicas } }, { ...options, subresource: 'scale' });
  }

  /** Deletes a pod if its disruption budget allows, and otherwise fails with TooManyRequests. */
  async evict(pod: PodName, options: DeleteOptions = {}): Promise<void> {
    const { name, namespace } = nameOf(pod);
    const body = {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { name, namespace },
      deleteOptions: deleteBody(options),
    };
    await this.#write({ method: 'POST', path: await this.#podPath(pod, 'eviction'), body }, options);
  }

  /**
   * A container's log, line by line.
   *
   * @example
   * for await (const line of client.logs('web', { follow: true })) console.log(line);
   */
  async *logs(pod: PodName, { signal, ...query }: LogsOptions = {}): AsyncGenerator<string, void> {
    try {
      const path = await this.#podPath(pod, 'log');
      for await (const lines of linesOf(
        await this.transport.read({ method: 'GET', path, query, accept: '*/*', signal }),
      ))
        yield* lines;
    } catch (error) {
      if (!signal?.aborted) throw error;
    }
  }

  /**
   * Runs a command in a container, with no shell. An exit code other than 0 is a result, not an error.
   *
   * @example
   * const { stdout, exitCode } = await client.exec('web', ['cat', '/etc/hostname']);
   */
  async exec(pod: PodName, command: readonly string[], options: ExecOptions = {}): Promise<ExecResult> {
    const { runRemotely } = await import('./streams/remote-command.ts');
    return runRemotely(this.transport, await this.#podPath(pod, 'exec'), command, options);
  }

  /** Joins a container's own process until it ends. Kubernetes does not tell its exit code here. */
  async attach(pod: PodName, options: ExecOptions = {}): Promise<Omit<ExecResult, 'exitCode'>> {
    const { runRemotely } = await import('./streams/remote-command.ts');
    const { stdout, stderr } = await runRemotely(this.transport, await this.#podPath(pod, 'attach'), [], options);
    return { stdout, stderr };
  }

  /**
   * Serves a pod's port on this host's loopback.
   *
   * @example
   * await using forward = await client.portForward('web', 80);
   * await fetch(`http://127.0.0.1:${forward.port}/`);
   */
  async portForward(pod: PodName, port: number, options: PortForwardOptions = {}): Promise<PortForward> {
    const { forwardPort } = await import('./streams/port-forward.ts');
    return forwardPort(this.transport, await this.#podPath(pod, 'portforward'), port, options);
  }

  /** Resolves once the server says that it is ready, however long that takes. */
  async ready(options: CallOptions = {}): Promise<void> {
    return (await import('./retry.ts')).untilReady(this.transport, options.signal);
  }

  /** A kubeconfig of one context that reaches the cluster as this client does, with its certificates inline. */
  async kubeconfig(name = 'pinnace'): Promise<Kubeconfig> {
    return (await import('./kubeconfig-export.ts')).kubeconfigFor(name, this.#options);
  }

  /** Replaces the file at once, and makes it private. */
  async writeKubeconfig(path: string, name?: string): Promise<void> {
    return (await import('./kubeconfig-export.ts')).writeKubeconfig(path, await this.kubeconfig(name));
  }

  /** Ends the requests and connections of this client and all its copies. Idle ones never keep a process alive. */
  close(): void {
    this.transport.close?.();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  /** Any request that is answered in JSON. `transport.read` gives other answers as a stream. */
  async request<Reply = unknown>(request: ApiRequest): Promise<Reply> {
    return this.#owned(await this.transport.send(request)) as Reply;
  }

  async pathTo(kind: KindName, { name, namespace }: Partial<ObjectName>, subresource?: string): Promise<string> {
    if (!name) throw badRequest(`this ${kind.kind} needs a name`);
    // A proxy would take these for steps in the path, and so reach the collection or the namespace.
    if (name === '.' || name === '..') throw badRequest(`invalid resource name "${name}": may not be '${name}'`);
    return pathOf(await this.discovery.locate(kind), namespace ?? this.namespace, name, subresource);
  }

  #owned(value: unknown): unknown {
    return this.transport.sharesObjects ? clone(value) : value;
  }

  #podPath(pod: PodName, subresource: string): Promise<string> {
    return this.pathTo(podKind, nameOf(pod), subresource);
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

function nameOf(pod: PodName): Partial<ObjectName> {
  if (typeof pod === 'string') return { name: pod };
  return 'metadata' in pod ? pod.metadata : pod;
}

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
