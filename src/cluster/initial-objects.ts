import type { Client } from '../client/client.ts';
import { applyManifest } from '../release/manifest/apply.ts';
import { readSources } from '../release/manifest/sources.ts';
import type { ClusterOptions } from './options.ts';

export async function applyInitialObjects(
  client: Client,
  { manifest, filename = [], signal }: ClusterOptions,
): Promise<void> {
  await applyManifest(client, manifest ?? (await readSources(filename)), { signal });
}
