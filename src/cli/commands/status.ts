import { isConditionTrue } from '../../api/conditions.ts';
import { Node, Pod } from '../../api/generated/core-v1.ts';
import { isPodReady } from '../../api/pods.ts';
import { connect } from '../../client/connect.ts';
import type { DataDirectory } from '../../cluster/data-directory.ts';
import { readMembership } from '../../cluster/joining/membership.ts';
import type { OutputFlags } from '../connection-flags.ts';
import { giveOrder, type Report } from '../control.ts';
import { exitCodes } from '../exit.ts';
import { type ClusterFlags, existingDirectoryOf, summaryOf } from '../locate.ts';
import { print } from '../output.ts';

interface Tally {
  readonly ready: number;
  readonly total: number;
}

interface LiveState extends Report {
  readonly kubeconfig: string;
  readonly nodes: Tally;
  readonly pods: Tally;
}

type Line = readonly [label: string, value: string | undefined];

export async function status(flags: ClusterFlags & OutputFlags): Promise<void> {
  const directory = existingDirectoryOf(flags);
  const summary = summaryOf(directory, flags.name);
  const live = summary.server ? await liveStateOf(directory) : undefined;
  const joined = await joinedStateOf(directory);
  const lines: Line[] = [
    ['Name', summary.name],
    ['State', summary.pid ? `running as process ${summary.pid}` : 'stopped'],
    ['Data', summary.dataDir],
    ['Runtime', summary.runtime],
    ['Server', summary.server],
    ['Node', joined?.node],
    ['Joined', joined?.servers.join(', ')],
    ...(live ? linesOf(live) : []),
  ];
  const text = lines.flatMap(([label, value]) => (value ? `${label}:`.padEnd(12) + value : []));
  print(flags.output, { ...summary, ...live, ...joined }, text.join('\n'));
  if (!summary.pid) process.exitCode = exitCodes.notRunning;
}

async function joinedStateOf(
  directory: DataDirectory,
): Promise<{ node: string; servers: readonly string[] } | undefined> {
  const membership = await readMembership(directory);
  return membership && { node: membership.name, servers: membership.urls };
}

async function liveStateOf(directory: DataDirectory): Promise<LiveState> {
  const { kubeconfig } = directory;
  const client = await connect({ kubeconfig });
  const [nodes, pods] = await Promise.all([client.list(Node), client.list(Pod, { allNamespaces: true })]);
  const readyNodes = nodes.filter((node) => isConditionTrue(node.status.conditions, 'Ready'));
  return {
    kubeconfig,
    nodes: { ready: readyNodes.length, total: nodes.length },
    pods: { ready: pods.filter(isPodReady).length, total: pods.length },
    // A program that called startCluster takes no orders.
    ...(await giveOrder(directory, { is: 'describe' }).catch(() => undefined)),
  };
}

function linesOf({ kubeconfig, nodes, pods, tunnelUrl, ports = [] }: LiveState): Line[] {
  return [
    ['Kubeconfig', kubeconfig],
    ['Nodes', `${nodes.ready} of ${nodes.total} ready`],
    ['Pods', `${pods.ready} of ${pods.total} ready`],
    ['Tunnel', tunnelUrl],
    ...ports.map(({ type, name, protocol, port, localPort }): Line => [
      'Port',
      `127.0.0.1:${localPort}/${protocol} ${type} ${name}${localPort === port ? '' : ` (in place of ${port})`}`,
    ]),
  ];
}
