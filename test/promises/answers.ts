import { parseJson, stringifyJson } from '../../src/base/json.ts';

const collections = [
  '/api/v1/namespaces/kept/configmaps',
  '/api/v1/namespaces/kept/secrets',
  '/api/v1/namespaces/kept/services',
  '/api/v1/namespaces/kept/serviceaccounts',
  '/api/v1/namespaces/kept/persistentvolumeclaims',
  '/api/v1/namespaces/kept/pods',
  '/api/v1/persistentvolumes',
  '/apis/apps/v1/namespaces/kept/deployments',
  '/apis/apps/v1/namespaces/kept/replicasets',
  '/apis/apps/v1/namespaces/kept/statefulsets',
  '/apis/apps/v1/namespaces/kept/controllerrevisions',
  '/apis/example.test/v1/namespaces/kept/counters',
];

/** One line for each kept object, without what a running cluster may write again. */
export async function answersOf(kubectl: (...words: string[]) => Promise<string>) {
  const lists = await Promise.all(collections.map(async (path) => parseJson(await kubectl('get', '--raw', path))));
  return lists
    .flatMap(({ items }) => items)
    .map(({ status, metadata: { resourceVersion, managedFields, ...metadata }, ...rest }) =>
      stringifyJson({ metadata, ...rest }),
    );
}
