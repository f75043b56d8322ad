import { hasReason } from '../api/errors.ts';
import { type Kind, keyOf, type KubeObject, type ObjectName, type Shared } from '../api/kind.ts';
import { realClock } from '../base/clock.ts';
import { getOrCreate } from '../base/collections.ts';
import { delay } from '../base/delay.ts';
import type { Environment } from '../base/environment.ts';
import { type Client, withKind } from '../client/client.ts';
import { pathOf } from '../client/discovery.ts';
import type { ApiRequest, WatchEvent } from '../client/transport.ts';

export interface InformerOptions {
  /** All namespaces if left out. */
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  /** Over HTTP, asks for nothing but each object's metadata. */
  readonly metadataOnly?: boolean;
}

const metadataType = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';
export const metadataListType = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';

/** `old` is absent for a new object. For a deleted one, `object` is its last known state. */
export interface Change<T extends KubeObject> {
  readonly type: 'added' | 'modified' | 'deleted';
  readonly object: Shared<T>;
  readonly old?: Shared<T>;
}

export interface Index<T extends KubeObject> {
  get(value: string): Shared<T>[];
}

interface IndexState<T extends KubeObject> {
  readonly valuesOf: (object: Shared<T>) => Iterable<string | undefined>;
  readonly byValue: Map<string, Map<string, Shared<T>>>;
}

/** A cache of one kind that follows the server. */
export class Informer<T extends KubeObject> {
  readonly kind: Kind<T>;
  /** Resolves when the first list is in the cache, or the informer is stopped. */
  readonly synced: Promise<void>;
  readonly #environment: Environment;
  readonly #objects = new Map<string, Shared<T>>();
  readonly #indexes = new Map<string, IndexState<T>>();
  readonly #handlers = new Set<(change: Change<T>) => void>();
  #waiting: { version: number; wake: () => void }[] = [];
  #version = '';

  constructor(client: Client, kind: Kind<T>, environment: Environment, options: InformerOptions = {}) {
    this.kind = kind;
    this.#environment = environment;
    this.synced = environment.pending.track(`listing ${kind.kind}`, this.reached(0));
    void this.#follow(client, options);
  }

  get hasSynced(): boolean {
    return this.#version !== '';
  }

  get(name: string | ObjectName): Shared<T> | undefined {
    return this.#objects.get(typeof name === 'string' ? name : keyOf(name));
  }

  /** In no particular order. */
  list(namespace?: string): Shared<T>[] {
    if (namespace === undefined) return [...this.#objects.values()];
    return this.index('namespace', ({ metadata }) => [metadata.namespace]).get(namespace);
  }

  /** Indexes are shared by name: the first caller's function is the one that counts. */
  index(name: string, valuesOf: IndexState<T>['valuesOf']): Index<T> {
    const { byValue } = getOrCreate(this.#indexes, name, () => {
      const index: IndexState<T> = { valuesOf, byValue: new Map() };
      for (const [key, object] of this.#objects) reindex(index, key, undefined, object);
      return index;
    });
    return { get: (value) => [...(byValue.get(value)?.values() ?? [])] };
  }

  /** The handler first hears of each object that is already there. The result removes it. */
  onChange(handler: (change: Change<T>) => void): () => void {
    this.#handlers.add(handler);
    for (const object of this.#objects.values()) this.#tell(handler, { type: 'added', object });
    return () => this.#handlers.delete(handler);
  }

  hasReached(version: number): boolean {
    return (this.hasSynced && Number(this.#version) >= version) || this.#environment.signal.aborted;
  }

  /** Resolves when the cache is at least as new as a write that gave this resourceVersion. */
  async reached(version: number): Promise<void> {
    if (!this.hasReached(version)) await new Promise<void>((wake) => this.#waiting.push({ version, wake }));
  }

  async #follow(client: Client, options: InformerOptions): Promise<void> {
    const { namespace, labelSelector, fieldSelector } = options;
    const [listType, eventType] =
      options.metadataOnly && !client.transport.sharesObjects ? [metadataListType, metadataType] : [];
    const { signal, log } = this.#environment;
    let mustList = true;
    let failures = 0;
    while (!signal.aborted) {
      try {
        const path = pathOf(await client.discovery.locate(this.kind), namespace);
        const request: ApiRequest = { method: 'GET', path, query: { labelSelector, fieldSelector }, signal };
        if (mustList)
          this.#replaceAll((await client.transport.send({ ...request, accept: listType })) as ObjectList<T>);
        mustList = false;
        const query = { ...request.query, watch: true, allowWatchBookmarks: true, resourceVersion: this.#version };
        await client.transport.watch({ ...request, query, accept: eventType }, (event) => {
          failures = 0;
          this.#receive(event as WatchEvent<Shared<T>>);
        });
      } catch (error) {
        mustList ||= hasReason(error, 'Expired', 'Gone');
        if (!signal.aborted) log[failures > 2 ? 'warn' : 'debug'](`cannot follow ${this.kind.kind}`, { error });
      }
      await delay(realClock, Math.min(30_000, 25 * 2 ** failures++), signal);
    }
    this.#advanceTo(this.#version);
  }

  #replaceAll({ items, metadata }: ObjectList<T>): void {
    const listed = new Map(items?.map((item) => [keyOf(item.metadata), item]));
    for (const [key, old] of this.#objects)
      if (listed.get(key)?.metadata.uid !== old.metadata.uid) this.#record(old, true);
    for (const [key, item] of listed) {
      if (this.#objects.get(key)?.metadata.resourceVersion !== item.metadata.resourceVersion)
        this.#record(withKind(this.kind, item as Shared) as Shared<T>, false);
    }
    this.#advanceTo(metadata.resourceVersion);
  }

  #receive({ type, object }: WatchEvent<Shared<T>>): void {
    if (type !== 'BOOKMARK') this.#record(withKind(this.kind, object as Shared) as Shared<T>, type === 'DELETED');
    this.#advanceTo(object.metadata.resourceVersion);
  }

  #record(object: Shared<T>, deleted: boolean): void {
    const key = keyOf(object.metadata);
    const old = this.#objects.get(key);
    if (deleted) this.#objects.delete(key);
    else this.#objects.set(key, object);
    for (const index of this.#indexes.values()) reindex(index, key, old, deleted ? undefined : object);
    const change: Change<T> = { type: deleted ? 'deleted' : old ? 'modified' : 'added', object, old };
    for (const handler of this.#handlers) this.#tell(handler, change);
  }

  #tell(handler: (change: Change<T>) => void, change: Change<T>): void {
    try {
      handler(change);
    } catch (error) {
      this.#environment.log.error(`a handler of ${this.kind.kind} failed`, {
        object: keyOf(change.object.metadata),
        error,
      });
    }
  }

  #advanceTo(version: string): void {
    this.#version = version;
    if (this.#waiting.length === 0) return;
    for (const waiter of this.#waiting.splice(0)) {
      if (this.hasReached(waiter.version)) waiter.wake();
      else this.#waiting.push(waiter);
    }
  }
}

interface ObjectList<T extends KubeObject> {
  readonly items: readonly Shared<T>[] | null;
  readonly metadata: { readonly resourceVersion: string };
}

function reindex<T extends KubeObject>(
  { valuesOf, byValue }: IndexState<T>,
  key: string,
  old: Shared<T> | undefined,
  object: Shared<T> | undefined,
): void {
  const values = object ? [...valuesOf(object)] : [];
  for (const value of old ? valuesOf(old) : []) {
    if (value === undefined || values.includes(value)) continue;
    const members = byValue.get(value);
    if (members?.delete(key) && members.size === 0) byValue.delete(value);
  }
  for (const value of values)
    if (object && value !== undefined) getOrCreate(byValue, value, () => new Map()).set(key, object);
}
