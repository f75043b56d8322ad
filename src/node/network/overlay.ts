// Keeps each node of this process connected to the nodes of all others.
import { createHash } from 'node:crypto';
import { isIPv4 } from 'node:net';
import { podCidr as allPods } from '../../api/cluster-facts.ts';
import { Node } from '../../api/generated/core-v1.ts';
import type { Shared } from '../../api/kind.ts';
import { messageOf } from '../../base/errors.ts';
import { cidrContains, type Cidr, ipv4ToNumber, parseCidr } from '../../base/ip.ts';
import { equal } from '../../base/json.ts';
import type { ControllerContext } from '../../reconcile/context.ts';
import { WorkQueue } from '../../reconcile/work-queue.ts';
import { hostAddressOf } from '../node-object.ts';
import type { NetworkNode } from './network-node.ts';
import { type OverlayEnd, Vxlan } from './vxlan.ts';

/** Resolves after the first try. A failure is a warning, because the pods of one host still reach each other. */
export async function connectToOtherHosts(context: ControllerContext, own: readonly NetworkNode[]): Promise<void> {
  const { informers, log } = context;
  const nodes = informers.of(Node);
  const ends = own.map(({ name, network: { launcher } }) => ({ name, vxlan: launcher && new Vxlan(launcher) }));
  let lastFailure = '';
  const warn = (cause: string): void => {
    if (cause !== lastFailure) log.warn(`pods here cannot reach those of other hosts: ${cause}`);
    lastFailure = cause;
  };

  async function connect(): Promise<void> {
    const others = nodes.list().filter(({ metadata }) => !own.some(({ name }) => name === metadata.name));
    const peers = others.flatMap((node) => endOf(node) ?? []);
    for (const { name, vxlan } of ends) {
      const node = nodes.get(name);
      const end = node && endOf(node);
      if (!end) continue;
      // VXLAN's port is open on all of a host's addresses, which nobody has asked for then.
      if (isLoopback(end)) return peers.length > 0 ? warn('--listen names no address that they can reach') : undefined;
      if (!vxlan) return peers.length > 0 ? warn('only the runtime runc can do that') : undefined;
      const reachable = peers.filter((peer) => !isLoopback(peer));
      await vxlan.connect(end, reachable).catch((error: unknown) => {
        warn(messageOf(error));
        throw error;
      });
    }
  }

  await nodes.synced;
  await connect().catch(() => {});
  const queue = new WorkQueue<void>(context, { name: 'overlay', keyOf: () => '', work: connect });
  nodes.onChange(({ type, object, old }) => {
    if (type !== 'modified' || !old || !equal(endOf(old), endOf(object))) queue.add();
  });
}

const isLoopback = ({ hostIp }: OverlayEnd): boolean => hostIp.startsWith('127.');

function endOf(node: Shared<Node>): OverlayEnd | undefined {
  const [hostIp, range] = [hostAddressOf(node), parseCidr(node.spec.podCIDR ?? '')];
  if (!hostIp || !range || !isPodRange(range)) return undefined;
  // Each node has an id of its own, so that several, also of different clusters, share a host's port.
  const id = createHash('sha256').update(node.metadata.uid).digest().readUIntBE(0, 3) || 1;
  return { id, hostIp, podCidr: `${range.ip}/${range.prefix}` };
}

function isPodRange({ ip, prefix }: Cidr): boolean {
  const whole = parseCidr(allPods);
  if (!whole || !isIPv4(ip) || !cidrContains(whole, ip)) return false;
  return prefix >= 24 && prefix <= 30 && ipv4ToNumber(ip) % 2 ** (32 - prefix) === 0;
}
