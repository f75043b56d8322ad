import { type Kind, type KindName, kindOf, type KubeObject, type Shared } from '../../api/kind.ts';
import { getOrCreate } from '../../base/collections.ts';
import type { Environment } from '../../base/environment.ts';
import { messageOf } from '../../base/errors.ts';
import type { Client } from '../../client/client.ts';
import { Informer } from '../../reconcile/informer.ts';
import { Timeline } from './timeline.ts';

/** The caches that all open pages share. A kind is followed from the first look at it on. */
export class Observer {
  readonly client: Client;
  /** The only namespace to look at, for a user who may see no other. */
  readonly namespace: string | undefined;
  readonly timeline = new Timeline();
  readonly #environment: Environment;
  readonly #informers = new Map<string, Informer<KubeObject>>();

  constructor(client: Client, environment: Environment, namespace: string | undefined) {
    this.client = client;
    this.namespace = namespace;
    this.#environment = environment;
  }

  get informers(): Iterable<Informer<KubeObject>> {
    return this.#informers.values();
  }

  get problems(): string[] {
    return [...this.informers].flatMap(({ kind, failure }) => (failure ? `${kind.kind}: ${messageOf(failure)}` : []));
  }

  informerOf({ apiVersion, kind }: KindName): Informer<KubeObject> {
    return getOrCreate(this.#informers, `${apiVersion} ${kind}`, () => {
      const options = { namespace: this.namespace };
      const informer = new Informer(this.client, kindOf<KubeObject>({ apiVersion, kind }), this.#environment, options);
      // What the first list holds has not just happened.
      informer.onChange((change) => informer.hasSynced && this.timeline.note(change));
      return informer;
    });
  }
}

/** What a view is made from. It is made again when a kind that it has followed changes. */
export interface Look {
  readonly observer: Observer;
  readonly query: URLSearchParams;
  readonly signal: AbortSignal;
  readonly follow: <T extends KubeObject>(kind: Kind<T>) => Shared<T>[];
}
