import { setMaxListeners } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { millisecondsOf } from '../api/time.ts';
import { MovableClock } from '../base/clock.ts';
import { type Environment, onAbort } from '../base/environment.ts';
import { PinnaceError } from '../base/errors.ts';
import { createLog, type Log } from '../base/log.ts';
import { PendingWork } from '../base/pending-work.ts';
import { removeTree } from '../node/user-namespace.ts';
import { LocalBackend, noJournal } from '../store/local-backend.ts';
import { Store } from '../store/store.ts';
import type { Cluster } from './cluster.ts';
import type { Insides } from './controls/insides.ts';
import type { Snapshot } from './controls/snapshot.ts';
import { DataDirectory } from './data-directory.ts';
import { checkOptions, type ClusterOptions } from './options.ts';
import { type ChosenStore, chooseStore } from './stores.ts';
import { Teardown } from './teardown.ts';

const keptErrors = 100;

/**
 * Starts a cluster in this process. With no options it is in memory, has one simulated node and touches no user file.
 *
 * @example
 * const cluster = await startCluster();
 * await cluster.client.create(ConfigMap.of({ metadata: { name: 'settings' } }));
 * await cluster.stop();
 */
export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  return (await launch(options)).cluster;
}

/** With a snapshot, the cluster begins as that one was, in memory. */
export async function launch(
  options: ClusterOptions,
  snapshot?: Snapshot,
): Promise<{ cluster: Cluster; insides: Insides }> {
  checkOptions(options);
  const errors: Error[] = [];
  const log = keepingErrors(typeof options.log === 'object' ? options.log : createLog(options.log ?? 'error'), errors);
  const [clock, pending, stopping, teardown] = [
    new MovableClock(snapshot?.aheadMs),
    new PendingWork(),
    new AbortController(),
    new Teardown(log),
  ];
  setMaxListeners(0, stopping.signal);
  const environment: Environment = { clock, pending, log, signal: stopping.signal };
  const stop = (reason?: unknown): Promise<void> => {
    stopping.abort(reason);
    return teardown.run();
  };

  try {
    const directory = new DataDirectory(options.dataDir ?? mkdtempSync(join(tmpdir(), 'pinnace-')));
    if (options.dataDir === undefined) teardown.add(() => removeTree(directory.path));
    teardown.add(directory.open());
    const { backend, ...shared }: ChosenStore = snapshot
      ? {
          backend: new LocalBackend({ ...noJournal, load: () => Promise.resolve(snapshot) }),
          credentials: snapshot.credentials,
        }
      : await chooseStore(options, directory, log);
    // The database opens in its own thread while this one loads the rest of the program.
    const store = Store.open(options.wrapStore?.(backend) ?? backend, log);
    const opened = store.catch(() => undefined);
    teardown.add(async () => ((await opened) ?? backend).close());
    const { assemble } = await import('./assemble.ts');
    const { tunnels, insides, ...parts } = await assemble({
      options,
      environment,
      directory,
      store,
      teardown,
      clock,
      ...shared,
    });

    teardown.add(onAbort(options.signal, () => void stop(options.signal?.reason)));
    const settled = (): Promise<void> => pending.settled();
    const advance = async (by: number | string): Promise<void> => clock.advance(millisecondsOf(by), settled);
    const cluster: Cluster = {
      ...parts,
      options,
      errors,
      env: { ...process.env, KUBECONFIG: parts.kubeconfigPath },
      dataDir: directory.path,
      paths: directory,
      stopped: new Promise((resolve) => onAbort(stopping.signal, () => queueMicrotask(() => resolve(teardown.run())))),
      signal: stopping.signal,
      clock: { now: () => clock.now(), advance },
      get tunnel() {
        return tunnels.current;
      },
      openTunnel: (tunnel) => tunnels.open(tunnel),
      settled,
      stop,
      [Symbol.asyncDispose]: stop,
    };
    return { cluster, insides };
  } catch (error) {
    await stop(error);
    throw error;
  }
}

function keepingErrors(log: Log, errors: Error[]): Log {
  const at =
    (level: keyof Log): Log[keyof Log] =>
    (message, details) =>
      log[level](message, details);
  const error: Log['error'] = (message, details) => {
    if (errors.push(new PinnaceError(message, { cause: details?.error })) > keptErrors) errors.shift();
    log.error(message, details);
  };
  return { error, warn: at('warn'), info: at('info'), debug: at('debug') };
}
