// For tests of controllers on a cluster without nodes: small workloads, and the kubelet's part played by hand.
import { DaemonSet, Deployment, StatefulSet } from '../../src/api/generated/apps-v1.ts';
import { Event, Pod, type PodTemplateSpec } from '../../src/api/generated/core-v1.ts';
import type { Stored } from '../../src/api/kind.ts';
import { isPodActive, isPodReady } from '../../src/api/pods.ts';
import { timestamp } from '../../src/api/time.ts';
import type { Client } from '../../src/client/client.ts';

export interface Stage {
  readonly client: Client;
  readonly clock: { now(): number };
  settled(): Promise<void>;
}

/** No scheduler takes these pods. */
export function template(app: string, image = 'one'): PodTemplateSpec {
  return { metadata: { labels: { app } }, spec: { schedulerName: 'nobody', containers: [{ name: 'main', image }] } };
}

const basics = (name: string): Pick<Deployment['spec'], 'selector' | 'template'> => ({
  selector: { matchLabels: { app: name } },
  template: template(name),
});

export function deployment(name: string, spec: Partial<Deployment['spec']> = {}): Deployment {
  return Deployment.of({ metadata: { name }, spec: { ...basics(name), ...spec } });
}

export function statefulSet(name: string, spec: Partial<StatefulSet['spec']> = {}): StatefulSet {
  return StatefulSet.of({ metadata: { name }, spec: { ...basics(name), ...spec } });
}

export function daemonSet(name: string, spec: Partial<DaemonSet['spec']> = {}): DaemonSet {
  return DaemonSet.of({ metadata: { name }, spec: { ...basics(name), ...spec } });
}

export function withImage(app: string, image: string): object {
  return { spec: { template: template(app, image) } };
}

export async function podsOf(stage: Stage, labelSelector?: string): Promise<Stored<Pod>[]> {
  await stage.settled();
  return stage.client.list(Pod, { labelSelector });
}

export const imageOf = ({ spec }: Pod): string | undefined => spec.containers[0]?.image;

export async function setReady({ client, clock }: Stage, pod: Stored<Pod>, ready = true): Promise<void> {
  const conditions = [{ type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: timestamp(clock.now()) }];
  await client.patch(pod, { status: { phase: 'Running', conditions } }, { subresource: 'status' });
}

/** Makes pods ready one by one until no more come. `observe` sees all pods before each. */
export async function startPods(stage: Stage, observe?: (pods: Stored<Pod>[]) => void): Promise<Stored<Pod>[]> {
  for (;;) {
    const pods = await podsOf(stage);
    observe?.(pods);
    const waiting = pods.find((pod) => isPodActive(pod) && !isPodReady(pod));
    if (!waiting) return pods;
    await setReady(stage, waiting);
  }
}

/** Starts pods to the end of an update, and says how many there were at most, and how few were ready. */
export async function rollOut(stage: Stage): Promise<{ pods: Stored<Pod>[]; most: number; leastReady: number }> {
  let [most, leastReady] = [0, Infinity];
  const pods = await startPods(stage, (seen) => {
    most = Math.max(most, seen.length);
    leastReady = Math.min(leastReady, seen.filter(isPodReady).length);
  });
  return { pods, most, leastReady };
}

export async function endPod({ client, clock }: Stage, pod: Stored<Pod>, exitCode: number): Promise<void> {
  const containerStatuses = [{ name: 'main', state: { terminated: { exitCode, finishedAt: timestamp(clock.now()) } } }];
  const status = { phase: exitCode === 0 ? 'Succeeded' : 'Failed', containerStatuses };
  await client.patch(pod, { status }, { subresource: 'status' });
}

export async function eventReasons(stage: Stage, name: string): Promise<(string | undefined)[]> {
  await stage.settled();
  const events = await stage.client.list(Event, { fieldSelector: `involvedObject.name=${name}` });
  return events.map(({ reason }) => reason);
}

/** The first of the items, which the test counts on being there. */
export function first<T>(items: readonly T[]): T {
  const [item] = items;
  if (item === undefined) throw new Error('expected at least one item, and found none');
  return item;
}
