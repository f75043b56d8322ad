import { Event, Pod, type PodSpec } from '../../src/api/generated/core-v1.ts';
import type { Client } from '../../src/client/client.ts';

/** A pod with one container, `app`, unless the spec has others. `settings` become `simulate.pinnace/` annotations. */
export function simulatedPod(name: string, spec: Partial<PodSpec> = {}, settings: Record<string, string> = {}): Pod {
  return Pod.of({
    metadata: { name, labels: { app: name }, annotations: simulationAnnotations(settings) },
    spec: { containers: [{ name: 'app', image: 'app:1' }], ...spec },
  });
}

export function simulationAnnotations<T>(settings: Record<string, T>): Record<string, T> {
  return Object.fromEntries(Object.entries(settings).map(([key, value]) => [`simulate.pinnace/${key}`, value]));
}

/** What the node has said about a pod, as `Reason: message`, oldest first. */
export async function nodeEvents(client: Client, name: string): Promise<string[]> {
  const events = await client.list(Event, { fieldSelector: `involvedObject.name=${name},source=kubelet` });
  return events.map(({ reason, message }) => `${reason}: ${message}`);
}
