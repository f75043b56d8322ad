import type { Client } from '../client/client.ts';

/** A running cluster. */
export interface Cluster extends AsyncDisposable {
  readonly name: string;
  /** The API server's address. */
  readonly url: string;
  /** An administrator's client inside the process. */
  readonly client: Client;
  /** An administrator's kubeconfig, for kubectl and other programs. */
  readonly kubeconfigPath: string;
  readonly dataDir: string;
  /** What runs the pods: `auto` has been decided by now. */
  readonly runtime: string;
  /** Aborts when the cluster begins to stop, with the reason given to `stop`. */
  readonly signal: AbortSignal;
  readonly clock: ClusterClock;
  /** Resolves when no request, controller or node has work left. Waiting for a timer is not work. */
  settled(): Promise<void>;
  /** Leaves no timer, socket, child process or mount. The data directory stays, unless it was a temporary one. */
  stop(reason?: unknown): Promise<void>;
}

export interface ClusterClock {
  /** Milliseconds since 1970. */
  now(): number;
  /** Jumps ahead by milliseconds or by a duration such as `2h`. What falls due on the way happens in order. */
  advance(by: number | string): Promise<void>;
}
