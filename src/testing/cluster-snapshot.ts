import { readFile } from 'node:fs/promises';
import { writeFileAtomically } from '../base/files.ts';
import { parseSnapshot, type Snapshot, snapshotLines } from '../cluster/controls/snapshot.ts';

/**
 * A cluster's objects, keys and clock at one moment. Give it to `startTestCluster` as `from`, as often as you like.
 *
 * @example
 * const prepared = cluster.snapshot();
 * const fork = await startTestCluster({ from: prepared });
 */
export class ClusterSnapshot {
  /** @internal */
  readonly content: Snapshot;

  /** @internal */
  constructor(content: Snapshot) {
    this.content = content;
  }

  /** A file from `save` or from `pinnace snapshot save`. */
  static async load(path: string): Promise<ClusterSnapshot> {
    return new ClusterSnapshot(parseSnapshot(new TextDecoder().decode(await readFile(path)), path));
  }

  /** The file holds Secrets and the cluster's keys, so only its owner may read it. */
  save(path: string): Promise<void> {
    return writeFileAtomically(path, [...snapshotLines(this.content)].join(''));
  }
}
