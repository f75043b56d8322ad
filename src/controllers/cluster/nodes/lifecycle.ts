import { findCondition, isConditionTrue, withCondition } from '../../../api/conditions.ts';
import { Lease } from '../../../api/generated/coordination-v1.ts';
import { Node, type Pod } from '../../../api/generated/core-v1.ts';
import type { ObjectName, Shared } from '../../../api/kind.ts';
import { isPodReady } from '../../../api/pods.ts';
import { type Clock, realClock } from '../../../base/clock.ts';
import { equal } from '../../../base/json.ts';
import type { ControllerContext } from '../../../reconcile/context.ts';
import { Controller } from '../../../reconcile/controller.ts';
import { EventRecorder } from '../../../reconcile/event-recorder.ts';
import type { Outcome } from '../../../reconcile/work-queue.ts';
import { inBatches } from '../../writes.ts';
import { conditionsOfSilentNode, labelsFor, taintsFor } from './node-health.ts';
import { podsByNode } from './pods-on-node.ts';

const longestSilenceMs = 50_000;
const longestFirstSilenceMs = 60_000;
/** Real time that stands still while the machine sleeps, so that a laptop wakes with its nodes. */
const runningTime: Clock = { ...realClock, now: () => performance.now() };

const isReady = (node: Shared<Node> | undefined): boolean => isConditionTrue(node?.status.conditions, 'Ready');
const heartbeatOf = (node: Shared<Node> | undefined): unknown => {
  const ready = findCondition(node?.status.conditions, 'Ready');
  return ready?.status === 'Unknown' ? undefined : ready;
};

export function runNodeLifecycle(context: ControllerContext): void {
  superviseNodes(context, runningTime);
}

/** Silence is measured by `heartbeatClock`, so that moving the cluster's clock loses no node. */
export function superviseNodes(context: ControllerContext, heartbeatClock: Clock): void {
  const { client, clock, informers } = context;
  const [nodes, pods] = [informers.of(Node), podsByNode(informers)];
  const events = new EventRecorder(context, 'node-controller');
  const heardAt = new Map<string, number>();
  const readyNodes = new Set<string>();

  async function reconcile({ name }: ObjectName): Promise<Outcome> {
    const node = nodes.get(name);
    if (!node) return undefined;
    const hasReported = findCondition(node.status.conditions, 'Ready') !== undefined;
    const leftMs =
      (heardAt.get(name) ?? 0) + (hasReported ? longestSilenceMs : longestFirstSilenceMs) - heartbeatClock.now();
    const conditions = leftMs > 0 ? node.status.conditions : conditionsOfSilentNode(node, clock.now());
    // When every node is down, the fault is more likely ours than theirs, and the pods have nowhere to go.
    const taints = taintsFor(node, readyNodes.size > 0, clock.now());
    const labels = labelsFor(node);
    if (!equal(conditions, node.status.conditions))
      await client.updateStatus({ ...node, status: { ...node.status, conditions } });
    else if (!equal([taints, labels], [node.spec.taints ?? [], node.metadata.labels]))
      await client.update({ ...node, metadata: { ...node.metadata, labels }, spec: { ...node.spec, taints } });
    if (leftMs > 0) return { requeueAfterMs: leftMs };
    return inBatches(pods.get(name).filter(isPodReady), markUnready);
  }

  async function markUnready(pod: Shared<Pod>): Promise<void> {
    const condition = { ...findCondition(pod.status.conditions, 'Ready'), type: 'Ready', status: 'False' };
    const conditions = withCondition(pod.status.conditions, condition, clock.now());
    await client.updateStatus({ ...pod, status: { ...pod.status, conditions } });
    events.warning(pod, 'NodeNotReady', 'Node is not ready');
  }

  const { queue } = new Controller(
    { ...context, clock: heartbeatClock },
    { name: 'node lifecycle', reconcile, workers: 32 },
  ).for(Node);

  nodes.onChange(({ type, old, object }) => {
    const { name } = object.metadata;
    const node = type === 'deleted' ? undefined : object;
    if (!node) heardAt.delete(name);
    else if (!old || (heartbeatOf(node) && !equal(heartbeatOf(old), heartbeatOf(node))))
      heardAt.set(name, heartbeatClock.now());
    if (!old) events.normal(object, 'RegisteredNode', `Node ${name} event: Registered Node ${name} in Controller`);
    if (node && isReady(old) && !isReady(node))
      events.normal(node, 'NodeNotReady', `Node ${name} status is now: NodeNotReady`);

    const hadReadyNode = readyNodes.size > 0;
    if (isReady(node)) readyNodes.add(name);
    else readyNodes.delete(name);
    if (hadReadyNode !== readyNodes.size > 0)
      for (const { metadata } of nodes.list()) queue.add({ name: metadata.name });
  });
  informers.of(Lease, { namespace: 'kube-node-lease' }).onChange(({ type, object: { metadata } }) => {
    if (type !== 'deleted' && heardAt.has(metadata.name)) heardAt.set(metadata.name, heartbeatClock.now());
  });
}
