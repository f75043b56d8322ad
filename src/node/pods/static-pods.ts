import { createHash } from 'node:crypto';
import { watch } from 'node:fs';
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { ignoring } from '../../api/errors.ts';
import { Pod } from '../../api/generated/core-v1.ts';
import { keyOf, type Shared } from '../../api/kind.ts';
import { controllerReference } from '../../api/owners.ts';
import { readFileIfPresent } from '../../base/files.ts';
import { type Frozen, isObject, stringifyJson } from '../../base/json.ts';
import { WorkQueue } from '../../reconcile/work-queue.ts';
import type { NodeContext } from '../node-context.ts';
import type { PodSet } from './pod-set.ts';

const mirrorKey = 'kubernetes.io/config.mirror';

/** A static pod's uid is the hash of its manifest, which its mirror carries. */
function staticUidOf({ metadata }: Frozen<Pod>): string | undefined {
  return metadata.annotations?.[mirrorKey];
}

export function isMirrorPod(pod: Frozen<Pod>): boolean {
  return staticUidOf(pod) !== undefined;
}

/** Runs the pods in a folder of manifests. The server fills in and checks each, as its mirror pod. */
export class StaticPods {
  readonly #context: NodeContext;
  readonly #pods: PodSet;
  readonly #queue: WorkQueue<string>;
  /** The mirrors that there should be, by namespace and name. */
  #wanted = new Map<string, Pod>();

  constructor(context: NodeContext, pods: PodSet) {
    this.#context = context;
    this.#pods = pods;
    this.#queue = new WorkQueue(context, { name: 'static pod', keyOf: String, work: (key) => this.#reconcile(key) });
  }

  get uids(): Set<string> {
    return new Set([...this.#wanted.values()].flatMap((mirror) => staticUidOf(mirror) ?? []));
  }

  async follow(directory: string): Promise<void> {
    const { signal, log } = this.#context;
    const work = (): Promise<void> => this.#read(directory);
    const reads = new WorkQueue<string>(this.#context, { name: 'static pod folder', keyOf: String, work });
    await mkdir(directory, { recursive: true });
    try {
      watch(directory, { signal }, () => reads.add(directory)).on('error', () => reads.add(directory));
    } catch (error) {
      log.warn('cannot watch the folder of static pods, so it is read only now', { directory, error });
    }
    await work();
  }

  mirrorChanged({ metadata }: Shared<Pod>): void {
    this.#queue.add(keyOf(metadata));
  }

  async #read(directory: string): Promise<void> {
    const wanted = new Map<string, Pod>();
    for (const name of await readdir(directory)) {
      if (name.startsWith('.')) continue;
      const file = join(directory, name);
      try {
        for (const manifest of await manifestsIn(file)) {
          const mirror = this.#mirrorOf(manifest);
          wanted.set(keyOf(mirror.metadata), mirror);
        }
      } catch (error) {
        this.#context.log.warn('cannot read a static pod', { file, error });
      }
    }
    const [oldKeys, oldUids] = [[...this.#wanted.keys()], this.uids];
    this.#wanted = wanted;
    for (const uid of this.uids) oldUids.delete(uid);
    for (const uid of oldUids) this.#pods.remove(uid);
    for (const key of [...oldKeys, ...wanted.keys()]) this.#queue.add(key);
  }

  #mirrorOf(manifest: Pod): Pod {
    const node = this.#context.node();
    const nodeName = node.metadata.name;
    const { name, namespace = 'default', labels, annotations } = manifest.metadata;
    const hash = createHash('sha256')
      .update(stringifyJson([nodeName, manifest]))
      .digest('hex')
      .slice(0, 32);
    const origin = { 'kubernetes.io/config.source': 'file', 'kubernetes.io/config.hash': hash, [mirrorKey]: hash };
    return Pod.of({
      metadata: {
        name: `${name}-${nodeName}`,
        namespace,
        labels,
        annotations: { ...annotations, ...origin },
        ownerReferences: [{ ...controllerReference(node), blockOwnerDeletion: undefined }],
      },
      spec: {
        ...manifest.spec,
        nodeName,
        tolerations: [...(manifest.spec.tolerations ?? []), { operator: 'Exists', effect: 'NoExecute' }],
      },
    });
  }

  /** Deleting a mirror stops nothing: it is made again. */
  async #reconcile(key: string): Promise<void> {
    const { client, informers } = this.#context;
    await informers.caughtUp();
    const [wanted, mirror] = [this.#wanted.get(key), informers.of(Pod).get(key)];
    const uid = wanted && staticUidOf(wanted);
    if (!mirror || !isMirrorPod(mirror)) {
      if (wanted) await client.create(wanted);
    } else if (uid && uid === staticUidOf(mirror) && !mirror.metadata.deletionTimestamp) {
      this.#pods.run({ ...mirror, metadata: { ...mirror.metadata, uid } }, mirror);
    } else {
      const options = { gracePeriodSeconds: 0, preconditions: { uid: mirror.metadata.uid } };
      await client.delete(mirror, options).catch(ignoring('NotFound'));
    }
  }
}

async function manifestsIn(file: string): Promise<Pod[]> {
  const { parseYamlDocuments } = await import('../../api/yaml.ts');
  return parseYamlDocuments((await readFileIfPresent(file)) ?? '').flatMap((document) => {
    if (document === null || isPod(document)) return document ?? [];
    throw new Error('it is not a Pod with a name and a spec');
  });
}

function isPod(value: unknown): value is Pod {
  return (
    isObject(value) && value.kind === 'Pod' && isObject(value.spec) && isObject(value.metadata) && !!value.metadata.name
  );
}
