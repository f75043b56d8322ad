import { isConditionTrue } from '../../api/conditions.ts';
import { Node, Pod } from '../../api/generated/core-v1.ts';
import { isPodReady } from '../../api/pods.ts';
import { connect } from '../../client/connect.ts';
import { holderOf } from '../../cluster/lock.ts';
import { giveOrder } from '../control.ts';
import { type ClusterFlags, existingDirectoryOf } from '../locate.ts';

/** As for a system service. */
const notRunningCode = 3;

export async function status(flags: ClusterFlags): Promise<void> {
  const directory = existingDirectoryOf(flags);
  const [holder, run] = [holderOf(directory.path), directory.lastRun()];
  const lines: [string, string][] = [
    ['Name', run?.name ?? flags.name],
    ['State', holder ? `running as process ${holder.pid}` : 'stopped'],
    ['Data', directory.path],
  ];
  if (holder && run) {
    const client = await connect({ kubeconfig: directory.kubeconfig });
    const [nodes, pods] = await Promise.all([client.list(Node), client.list(Pod, { allNamespaces: true })]);
    lines.push(
      ['Server', `https://127.0.0.1:${run.port}`],
      ['Kubeconfig', directory.kubeconfig],
      ['Runtime', run.runtime],
      [
        'Nodes',
        `${nodes.filter((node) => isConditionTrue(node.status.conditions, 'Ready')).length} of ${nodes.length} ready`,
      ],
      ['Pods', `${pods.filter(isPodReady).length} of ${pods.length} ready`],
    );
    // A program that called startCluster takes no orders.
    const report = await giveOrder(directory, { is: 'describe' }).catch(() => undefined);
    if (report?.tunnelUrl) lines.push(['Tunnel', report.tunnelUrl]);
  }
  for (const [label, value] of lines) console.log(`${`${label}:`.padEnd(12)}${value}`);
  if (!holder) process.exitCode = notRunningCode;
}
