import { keyOf, type Kind, type KubeObject, qualifiedName, type Shared, splitApiVersion } from '../api/kind.ts';
import { getOrCreate } from '../base/collections.ts';
import type { Store } from '../store/store.ts';
import type { StoredObjects } from './server.ts';

export function storedObjects(store: Store): StoredObjects {
  const collections = new Map<object, string>();
  const collectionOf = <T extends KubeObject>(kind: Kind<T>): string =>
    getOrCreate(collections, kind, () => qualifiedName(kind.plural ?? '', splitApiVersion(kind.apiVersion).group));

  const objects: StoredObjects = {
    get: <T extends KubeObject>(kind: Kind<T>, name: Parameters<StoredObjects['get']>[1]) =>
      store.get(collectionOf(kind), typeof name === 'string' ? name : keyOf(name))?.object as Shared<T> | undefined,
    list: <T extends KubeObject>(kind: Kind<T>, namespace?: string) =>
      store.list(collectionOf(kind), namespace).map(({ object }) => object as Shared<T>),
    follow<T extends KubeObject>(
      kind: Kind<T>,
      listener: (object: Shared<T> | undefined, old: Shared<T> | undefined) => void,
    ) {
      for (const object of objects.list(kind)) listener(object, undefined);
      store.watch(collectionOf(kind), store.revision, ({ entry, old }) =>
        listener(entry?.object as Shared<T> | undefined, old?.object as Shared<T> | undefined),
      );
    },
  };
  return objects;
}
