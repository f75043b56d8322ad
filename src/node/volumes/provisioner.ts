// Gives each claim of our StorageClass a folder on the node that its first pod was scheduled to.
import { type SharedClaim, type SharedVolume, storageClassOf, volumeAnnotations } from '../../api/claims.ts';
import { ignoring } from '../../api/errors.ts';
import { PersistentVolume, PersistentVolumeClaim } from '../../api/generated/core-v1.ts';
import { StorageClass } from '../../api/generated/storage-v1.ts';
import { keyOf, type ObjectName, type Shared } from '../../api/kind.ts';
import { referenceTo } from '../../api/owners.ts';
import { compareQuantities } from '../../api/quantity.ts';
import type { ControllerContext } from '../../reconcile/context.ts';
import { Controller } from '../../reconcile/controller.ts';
import { EventRecorder } from '../../reconcile/event-recorder.ts';
import type { Driver } from '../driver.ts';

/** The drivers of the nodes that can hold data, by node name. */
export interface StorageNodes {
  get(name: string): Pick<Driver, 'createClaimData' | 'removeClaimData' | 'simulation'> | undefined;
  keys(): Iterable<string>;
}

const provisioner = 'pinnace/local-path';
const defaultClassKey = 'storageclass.kubernetes.io/is-default-class';

/** Resolves when the class `standard` is there. It is the default, unless the user has made another one that. */
export async function startProvisioner(context: ControllerContext, nodes: StorageNodes): Promise<void> {
  provisionClaims(context, nodes);
  reclaimVolumes(context, nodes);
  const classes = await context.client.list(StorageClass);
  if (classes.some(({ metadata }) => metadata.annotations?.[defaultClassKey] === 'true')) return;
  const standard = StorageClass.of({
    metadata: { name: 'standard', annotations: { [defaultClassKey]: 'true' } },
    provisioner,
    reclaimPolicy: 'Delete',
    volumeBindingMode: 'WaitForFirstConsumer',
    allowVolumeExpansion: true,
  });
  await context.client.create(standard).catch(ignoring('AlreadyExists'));
}

function provisionClaims(context: ControllerContext, nodes: StorageNodes): void {
  const { client, informers } = context;
  const claims = informers.of(PersistentVolumeClaim);
  const volumes = informers.of(PersistentVolume);
  const classes = informers.of(StorageClass);
  const events = new EventRecorder(context, provisioner);

  async function provision(claim: SharedClaim, storageClass: Shared<StorageClass>): Promise<void> {
    const name = `pvc-${claim.metadata.uid}`;
    const [anyNode] = storageClass.volumeBindingMode === 'Immediate' ? nodes.keys() : [];
    const nodeName = claim.metadata.annotations?.[volumeAnnotations.selectedNode] ?? anyNode;
    if (!nodeName || volumes.get(name)) return;
    const driver = nodes.get(nodeName);
    const obstacle = driver ? unsupportedField(claim, !!driver.simulation) : `node "${nodeName}"`;
    if (obstacle || !driver) {
      const failure = `failed to provision volume with StorageClass "${storageClass.metadata.name}"`;
      return events.warning(claim, 'ProvisioningFailed', `${failure}: ${provisioner} does not support ${obstacle}`);
    }
    events.normal(
      claim,
      'Provisioning',
      `External provisioner is provisioning volume for claim "${keyOf(claim.metadata)}"`,
    );
    const path = await driver.createClaimData(name);
    // Each of several servers tries.
    const volume = volumeFor(claim, storageClass, { name, nodeName, path });
    if (!(await client.create(volume).catch(ignoring('AlreadyExists')))) return;
    events.normal(claim, 'ProvisioningSucceeded', `Successfully provisioned volume ${name}`);
  }

  /** A folder has no size, so only the figure grows. */
  async function expand(claim: SharedClaim, volume: SharedVolume): Promise<void> {
    const storage = claim.spec.resources?.requests?.storage;
    if (!isOurs(volume) || compareQuantities(storage, volume.spec.capacity?.storage) <= 0) return;
    await client.patch(volume, { spec: { capacity: { storage } } });
  }

  async function reconcile(name: ObjectName): Promise<void> {
    const claim = claims.get(name);
    if (claim?.metadata.annotations?.[volumeAnnotations.provisioner] !== provisioner) return;
    const [volume, storageClass] = [volumes.get(claim.spec.volumeName ?? ''), classes.get(storageClassOf(claim))];
    if (volume) await expand(claim, volume);
    else if (storageClass && !claim.spec.volumeName && !claim.metadata.deletionTimestamp) {
      await provision(claim, storageClass);
    }
  }

  new Controller(context, { name: 'provisioner', reconcile }).for(PersistentVolumeClaim);
}

function reclaimVolumes(context: ControllerContext, nodes: StorageNodes): void {
  const volumes = context.informers.of(PersistentVolume);

  async function reconcile(name: ObjectName): Promise<void> {
    const volume = volumes.get(name);
    if (!volume || !isOurs(volume) || volume.spec.persistentVolumeReclaimPolicy !== 'Delete') return;
    if (volume.status.phase !== 'Released') return;
    const nodeName = volume.spec.nodeAffinity?.required?.nodeSelectorTerms[0]?.matchExpressions?.[0]?.values?.[0];
    await nodes.get(nodeName ?? '')?.removeClaimData(name.name);
    await context.client.delete(volume).catch(ignoring('NotFound'));
  }

  new Controller(context, { name: 'volume reclaimer', reconcile }).for(PersistentVolume);
}

function isOurs({ metadata }: SharedVolume): boolean {
  return metadata.annotations?.[volumeAnnotations.provisionedBy] === provisioner;
}

function unsupportedField({ spec }: SharedClaim, isSimulated: boolean): string | undefined {
  if (spec.selector) return 'spec.selector';
  if (isSimulated) return undefined;
  if (spec.volumeMode === 'Block') return 'volumeMode: Block';
  return (spec.dataSource ?? spec.dataSourceRef) && 'spec.dataSource';
}

function volumeFor(
  claim: SharedClaim,
  storageClass: Shared<StorageClass>,
  { name, nodeName, path }: { name: string; nodeName: string; path: string },
): PersistentVolume {
  const { accessModes, volumeMode, resources, volumeAttributesClassName } = claim.spec;
  const onNode = { key: 'kubernetes.io/hostname', operator: 'In', values: [nodeName] } as const;
  return PersistentVolume.of({
    metadata: { name, annotations: { [volumeAnnotations.provisionedBy]: provisioner } },
    spec: {
      capacity: { storage: resources?.requests?.storage ?? '' },
      accessModes,
      volumeMode,
      volumeAttributesClassName,
      storageClassName: storageClass.metadata.name,
      persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
      claimRef: referenceTo(claim),
      hostPath: { path, type: 'DirectoryOrCreate' },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [onNode] }] } },
    },
  });
}
