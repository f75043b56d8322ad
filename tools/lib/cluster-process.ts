// Any cluster as a child process, whether Pinnace or real Kubernetes.
import { spawn, spawnSync } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { RawClient } from './raw-client.ts';
import { Hopeless, until } from './until.ts';

export interface ClusterProcess {
  readonly pid: number;
  readonly dir: string;
  readonly kubeconfigPath: string;
  readonly http: RawClient;
  /** When it was spawned, by `performance.now()`. */
  readonly began: number;
  /** What it wrote to standard error. */
  log(): string;
  stop(options?: { how?: NodeJS.Signals; keep?: boolean }): Promise<void>;
}

const root = join(import.meta.dirname, '../..');

export function pinnaceCommand(flags: string): string {
  return `"${process.execPath}" "${root}/bin/pinnace.js" up --data-dir "$DIR/data" --kubeconfig "$DIR/kubeconfig" ${flags}`;
}

export function upstreamCommand(mode: 'api' | 'full' | 'node'): string {
  return `"${root}/tools/upstream" run "$DIR" ${mode}`;
}

/** `command` is for bash. It runs in the foreground with $DIR set, and writes $DIR/kubeconfig. */
export async function startClusterProcess(
  command: string,
  dir: string = mkdtempSync(join(tmpdir(), 'cluster-')),
): Promise<ClusterProcess> {
  const [kubeconfigPath, logPath] = [join(dir, 'kubeconfig'), join(dir, 'stderr.log')];
  rmSync(kubeconfigPath, { force: true });
  // A file, because a full pipe would freeze the cluster while this process waits for a script.
  const logFile = openSync(logPath, 'w');
  const log = (): string => readFileSync(logPath, 'utf8');
  const began = performance.now();
  const child = spawn('bash', ['-c', `exec ${command}`], {
    env: { ...process.env, DIR: dir },
    detached: true,
    stdio: ['ignore', 'ignore', logFile],
  });
  closeSync(logFile);
  const pid = child.pid ?? Number.NaN;
  const exited = new Promise((resolve) => child.on('exit', resolve));
  const signal = (name: NodeJS.Signals): void => {
    try {
      process.kill(-pid, name);
    } catch {
      // It has gone already.
    }
  };
  const kill = (): void => signal('SIGKILL');
  process.on('exit', kill);

  const connect = async (): Promise<RawClient> => {
    if (child.exitCode !== null) throw new Hopeless(`the cluster exited: ${log().slice(-1000)}`);
    const candidate = new RawClient(kubeconfigPath);
    try {
      await candidate.must('GET', '/readyz');
      await candidate.must('GET', '/api/v1/namespaces/default');
      return candidate;
    } catch (error) {
      candidate.close();
      throw error;
    }
  };
  const http = await until('the cluster to be ready', connect, { everyMs: 10, seconds: 120 });

  async function stop({ how = 'SIGTERM' as NodeJS.Signals, keep = false } = {}): Promise<void> {
    signal(how);
    await Promise.race([exited, sleep(20_000, null, { ref: false })]);
    kill();
    http.close();
    process.off('exit', kill);
    // A killed cluster may leave mounts behind; they must not be walked into.
    if (!keep) spawnSync('rm', ['-rf', '--one-file-system', dir]);
  }
  return { pid, dir, kubeconfigPath, http, began, log, stop };
}
