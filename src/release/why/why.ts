import { kindOf, type KindName, type KubeObject, splitApiVersion } from '../../api/kind.ts';
import { builtInResources } from '../../api/resources.ts';
import { PinnaceError } from '../../base/errors.ts';
import type { Client } from '../../client/client.ts';
import type { Resource } from '../resource.ts';
import type { Diagnosis } from './diagnosis.ts';
import { investigate, investigateRelapse } from './investigate.ts';

/**
 * Follows owners, references and Events down to what is wrong with an object. Undefined where nothing is.
 *
 * @example
 * const diagnosis = await why(client, 'deploy/web');
 * console.log(diagnosis?.message); // container "app" needs the key "token" of Secret "api", which has only "key".
 */
export async function why(
  client: Client,
  subject: string | Resource,
  { signal }: { readonly signal?: AbortSignal } = {},
): Promise<Diagnosis | undefined> {
  const { apiVersion, kind, metadata } = typeof subject === 'string' ? await resolve(client, subject) : subject;
  const name = { name: metadata.name ?? '', namespace: metadata.namespace };
  const object = await client.get(kindOf<KubeObject>({ apiVersion, kind }), name, { signal });
  const diagnosis = await investigate({ client, signal }, object);
  if (diagnosis && diagnosis.cause !== 'NotReady') return diagnosis;
  return (await investigateRelapse({ client, signal }, object)) ?? diagnosis;
}

async function resolve(client: Client, subject: string): Promise<Resource> {
  const [, type, name] = /^([^/]+)\/([^/]+)$/.exec(subject) ?? [];
  if (!type) throw new PinnaceError(`"${subject}" names no object: write KIND/NAME, as in deployment/web.`);
  const isMeant = spelledAs(type.toLowerCase());
  const found = builtInResources.find(isMeant) ?? (await client.discovery.resources()).resources.find(isMeant);
  if (!found) throw new PinnaceError(`the cluster has no kind "${type}". See "kubectl api-resources".`);
  return { apiVersion: found.apiVersion, kind: found.kind, metadata: { name } };
}

/** As kubectl takes it: a kind, a plural or a short name, perhaps with its version and group. */
function spelledAs(type: string): (resource: KindName & { readonly shortNames?: readonly string[] }) => boolean {
  return ({ apiVersion, kind, plural, shortNames = [] }) => {
    const { group, version } = splitApiVersion(apiVersion);
    return [kind.toLowerCase(), plural, ...shortNames].some((word) =>
      [word, `${word}.${group}`, `${word}.${version}.${group}`].includes(type),
    );
  };
}
