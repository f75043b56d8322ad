// The engine's calls on named volumes.
import { type Engine, unlessStatus } from './client.ts';
import { withLabels } from './containers.ts';
import type { EngineMount, EngineVolume, Labels } from './types.ts';

/** Gives the one that is there, if there is one. */
export function createVolume(engine: Engine, Name: string, Labels: Labels, DriverOpts?: Labels): Promise<EngineVolume> {
  return engine.json('POST', '/volumes/create', { body: { Name, Labels, DriverOpts } });
}

export async function listVolumes(engine: Engine, labels: Labels): Promise<EngineVolume[]> {
  const query = { filters: withLabels(labels) };
  return (await engine.json<{ Volumes: EngineVolume[] | null }>('GET', '/volumes', { query })).Volumes ?? [];
}

export async function removeVolume(engine: Engine, name: string): Promise<void> {
  await engine.json('DELETE', `/volumes/${name}`).catch(unlessStatus(404));
}

/** Unlike Docker's habit, an empty volume is not filled from the image. */
export function volumeMount(name: string, target: string): EngineMount {
  return { Type: 'volume', Source: name, Target: target, VolumeOptions: { NoCopy: true } };
}
