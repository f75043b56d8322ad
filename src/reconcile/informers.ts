import type { Kind, KubeObject } from '../api/kind.ts';
import { getOrCreate } from '../base/collections.ts';
import type { Environment } from '../base/environment.ts';
import type { Frozen } from '../base/json.ts';
import type { Client } from '../client/client.ts';
import { Informer, type InformerOptions } from './informer.ts';

/** One informer for each kind and selection, shared by all who ask. */
export class Informers {
  readonly #client: Client;
  readonly #environment: Environment;
  readonly #informers = new Map<string, Informer<KubeObject>>();
  /** The latest of our own writes that an informer has yet to see. */
  readonly #awaited = new Map<Informer<KubeObject>, number>();

  constructor(client: Client, environment: Environment) {
    this.#client = client;
    this.#environment = environment;
  }

  /** Starts the informer if it is the first of its kind. */
  of<T extends KubeObject>(kind: Kind<T>, options: Omit<InformerOptions, 'metadataOnly'> = {}): Informer<T> {
    const { namespace = '', labelSelector = '', fieldSelector = '' } = options;
    const key = [kind.apiVersion, kind.kind, namespace, labelSelector, fieldSelector].join('\n').trimEnd();
    const start = (): Informer<KubeObject> => new Informer<KubeObject>(this.#client, kind, this.#environment, options);
    return getOrCreate(this.#informers, key, start) as unknown as Informer<T>;
  }

  /** Resolves when each informer that was asked for so far has its first list. */
  async synced(): Promise<void> {
    await Promise.all([...this.#informers.values()].map(({ synced }) => synced));
  }

  /** Notes a write for `caughtUp`. An informer with a selection may never see it, so only one without is awaited. */
  noteWrite({ apiVersion, kind, metadata }: Frozen<KubeObject>): void {
    const informer = this.#informers.get(`${apiVersion}\n${kind}`);
    const version = Number(metadata.resourceVersion);
    if (informer && !informer.hasReached(version))
      this.#awaited.set(informer, Math.max(version, this.#awaited.get(informer) ?? 0));
  }

  /** Resolves when the caches hold the noted writes, so that a reconciler never acts twice on the same old state. */
  async caughtUp(): Promise<void> {
    for (const [informer, version] of Array.from(this.#awaited)) {
      await informer.reached(version);
      if (this.#awaited.get(informer) === version) this.#awaited.delete(informer);
    }
  }
}
