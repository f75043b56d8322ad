import { PinnaceError } from '../../base/errors.ts';
import { joinCluster } from '../../cluster/joining/join.ts';
import type { DriverFactory } from '../../node/driver.ts';
import type { OutputFlags } from '../connection-flags.ts';
import { type ClusterFlags, directoryOf } from '../locate.ts';
import { clusterLog, stopSignal } from '../serving.ts';

export interface JoinFlags extends ClusterFlags, OutputFlags {
  readonly token?: string;
  readonly nodeName?: string;
  readonly label?: readonly string[];
  readonly listen?: string;
  readonly port?: number;
  readonly runtime: 'runc' | 'simulated';
  readonly image?: readonly string[];
  readonly machines: boolean;
  readonly detach?: boolean;
  readonly verbose: number;
}

export async function join(urls: string | undefined, flags: JoinFlags): Promise<void> {
  const directory = directoryOf(flags);
  const labels = Object.fromEntries(flags.label?.map(parseLabel) ?? []);
  if (flags.detach && !process.send) return (await import('../detach.ts')).runDetached(directory);

  const log = clusterLog(directory, flags.verbose, { isDetached: flags.detach });
  const signal = stopSignal(log);
  const driver = await driverOf(flags);
  const options = { ...flags, urls, labels, driver, log, signal, dataDir: directory.path };
  const node = await joinCluster(options).catch((error: unknown) =>
    signal.aborted ? undefined : Promise.reject(error),
  );
  if (!node) return;
  const facts = { name: node.name, clusterName: node.clusterName, runtime: flags.runtime, pid: process.pid };
  const greeting = flags.output
    ? JSON.stringify(facts, undefined, 2)
    : `Node "${node.name}" is ready in the cluster "${node.clusterName}" (runtime: ${flags.runtime}).`;
  if (flags.detach) process.send?.(greeting, () => process.disconnect());
  else console.log(greeting);
  await node.stopped;
}

function parseLabel(text: string): [string, string] {
  const [, key, value = ''] = /^([^=]+)=(.*)$/.exec(text) ?? [];
  if (!key) throw new PinnaceError(`--label ${JSON.stringify(text)} is not valid: use KEY=VALUE.`);
  return [key, value];
}

async function driverOf({ runtime }: JoinFlags): Promise<DriverFactory> {
  if (runtime === 'simulated') return (await import('../../node/drivers/simulated/driver.ts')).simulatedDriver();
  // Before the cluster hears of a node that could never run.
  const obstacle = (await import('../../node/drivers/runc/requirements.ts')).whyRuncCannotRun();
  if (obstacle) throw new PinnaceError(`cannot start the runc node: ${obstacle}`);
  return (await import('../../node/drivers/runc/index.ts')).createRuncDriver;
}
