import { ignoring } from '../api/errors.ts';
import type { KindName } from '../api/kind.ts';
import { getOrCreate } from '../base/collections.ts';
import type { Client } from '../client/client.ts';
import type { DiscoveredResource } from '../client/discovery.ts';
import { isBuiltIn } from './resource.ts';

/** Whether a controller is meant to give objects of this kind a status. Each group and version is asked once. */
export function statusExpectations(client: Client): (kind: KindName) => Promise<boolean> {
  const asked = new Map<string, Promise<DiscoveredResource[]>>();
  return async ({ apiVersion, kind }) => {
    if (isBuiltIn({ apiVersion, kind })) return false;
    const served = getOrCreate(asked, apiVersion, () => client.discovery.resourcesOf(apiVersion));
    const resources = (await served.catch(ignoring('NotFound'))) ?? [];
    return resources.some((resource) => resource.kind === kind && resource.subresources.includes('status'));
  };
}
