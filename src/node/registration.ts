import { ignoring } from '../api/errors.ts';
import { Lease } from '../api/generated/coordination-v1.ts';
import { Node } from '../api/generated/core-v1.ts';
import type { Shared } from '../api/kind.ts';
import { microTimestamp } from '../api/time.ts';
import { onAbort } from '../base/environment.ts';
import { equal } from '../base/json.ts';
import type { ControllerContext } from '../reconcile/context.ts';
import { WorkQueue } from '../reconcile/work-queue.ts';
import type { Driver } from './driver.ts';
import type { NodeContext } from './node-context.ts';
import { looksHealthy, newNode, type NodeIdentity, nodeStatus } from './node-object.ts';

const heartbeatMs = 10_000;
const leaseDurationSeconds = 40;

/** Creates the Node, or takes over the one that an earlier run left. */
export async function registerNode(
  { client, clock }: ControllerContext,
  identity: NodeIdentity,
  { info, images }: Driver,
): Promise<Shared<Node>> {
  const runtime = { info, images: await images.list() };
  const fresh = newNode(identity, nodeStatus(identity, runtime, undefined, clock.now()));
  const created = await client.create(fresh).catch(ignoring('AlreadyExists'));
  if (created) return created;

  const old = await client.get(Node, identity.name);
  if (old.spec.podCIDR !== identity.podCidr) {
    // A node's range cannot be changed.
    await client.delete(old);
    return client.create(fresh);
  }
  await client.patch(old, { metadata: { labels: fresh.metadata.labels } });
  const status = nodeStatus(identity, runtime, old.status, clock.now());
  return client.patch(old, { status: { ...status, images: status.images ?? null } }, { subresource: 'status' });
}

/** Renews the node's Lease, and mends its status when that is out of date. The result asks for the latter now. */
export async function keepRegistered(context: NodeContext, identity: NodeIdentity): Promise<() => void> {
  const { client, clock, driver, feed, informers, log, signal } = context;
  const nodes = informers.of(Node);

  async function mendStatus(): Promise<void> {
    const { info, outage } = driver;
    const runtime = { info, outage, images: outage ? undefined : await driver.images.list() };
    const node = nodes.get(identity.name);
    if (!node) return;
    const status = nodeStatus(identity, runtime, node.status, clock.now());
    if (!equal(status, node.status)) await client.updateStatus({ ...node, status });
  }
  const queue = new WorkQueue<string>(context, { name: 'node status', keyOf: String, work: mendStatus });
  const refresh = (): void => queue.add(identity.name);

  async function beat(): Promise<void> {
    // As with a kubelet, a Node that was deleted stays away until the next start.
    if (!nodes.get(identity.name)) return;
    await renewLease(context);
    if (!looksHealthy(context.node())) refresh();
  }
  function beatAfter(delayMs: number): void {
    timer = setTimeout(() => {
      beatAfter(heartbeatMs);
      beat().catch((error: unknown) => log.debug('missed a heartbeat', { node: identity.name, error }));
    }, delayMs);
  }
  let timer: NodeJS.Timeout;
  // Nodes that started together do not beat together.
  beatAfter(heartbeatMs * (0.5 + Math.random()));

  // An extended resource that someone adds to the capacity becomes allocatable.
  const unfollow = feed.follow(Node, identity, () => {
    const { capacity, allocatable } = context.node().status;
    if (!equal(capacity, allocatable)) refresh();
  });
  onAbort(signal, () => (clearTimeout(timer), unfollow()));
  await renewLease(context);
  return refresh;
}

async function renewLease(context: NodeContext): Promise<void> {
  const { name, uid } = context.node().metadata;
  const lease = Lease.of({
    metadata: { name, namespace: 'kube-node-lease', ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid }] },
    spec: { holderIdentity: name, leaseDurationSeconds, renewTime: microTimestamp(Date.now()) },
  });
  const renewed = await context.client.patch(lease, lease).catch(ignoring('NotFound'));
  if (!renewed) await context.client.create(lease);
}
