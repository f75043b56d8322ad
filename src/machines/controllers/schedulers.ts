import { keyOf, type ObjectName, type Shared } from '../../api/kind.ts';
import type { ControllerContext } from '../../reconcile/context.ts';
import { Controller } from '../../reconcile/controller.ts';
import { EventRecorder } from '../../reconcile/event-recorder.ts';
import { Machine, MachineClass, MachinePool } from '../api/compute.ts';
import { NetworkInterface } from '../api/networking.ts';
import { Volume, VolumeClass, VolumePool } from '../api/storage.ts';
import { interfaceUse, volumeUses } from '../references.ts';
import { roomLeft } from '../room.ts';
import { type Offer, place, type Placement } from './placement.ts';

/** One at a time, so that two machines never get the same room. */
export function startMachineScheduler(context: ControllerContext): void {
  const { informers } = context;
  const [machines, classes, pools] = [informers.of(Machine), informers.of(MachineClass), informers.of(MachinePool)];
  const [volumes, nics] = [informers.of(Volume), informers.of(NetworkInterface)];
  const inPool = machines.index('pool', ({ spec }) => [spec.machinePoolRef?.name ?? '']);
  const waiting = (): ObjectName[] => inPool.get('').map(({ metadata }) => metadata);
  const carryOut = binder(context, 'machine-scheduler', 'machinePoolRef');

  function offerOf(pool: Shared<MachinePool>): Offer {
    const used = inPool.get(pool.metadata.name).map(({ spec }) => classes.get(spec.machineClassRef.name)?.capabilities);
    return { pool, classes: pool.status?.availableMachineClasses, room: roomLeft(pool.status?.capacity, used) };
  }

  function networksOf(machine: Shared<Machine>): string[] {
    return (machine.spec.networkInterfaces ?? []).flatMap((entry) => {
      const nic = entry.ephemeral?.networkInterfaceTemplate ?? nics.get(interfaceUse(machine, entry));
      return nic?.spec.networkRef.name ?? [];
    });
  }

  /** Neither a volume nor a network reaches beyond its pool. */
  function poolsNear(machine: Shared<Machine>): (string | undefined)[] {
    const networks = networksOf(machine);
    const neighbours = machines
      .list(machine.metadata.namespace)
      .filter((other) => networksOf(other).some((name) => networks.includes(name)));
    return [
      ...volumeUses(machine).map((use) => volumes.get(use)?.spec.volumePoolRef?.name),
      ...neighbours.map(({ spec }) => spec.machinePoolRef?.name),
    ];
  }

  async function reconcile(name: ObjectName): Promise<void> {
    const machine = machines.get(name);
    if (!machine || machine.spec.machinePoolRef || machine.metadata.deletionTimestamp) return;
    const { machineClassRef, machinePoolSelector: selector, tolerations } = machine.spec;
    const [className, amounts] = [machineClassRef.name, classes.get(machineClassRef.name)?.capabilities];
    if (!amounts) return carryOut(machine, { why: `MachineClass "${className}" does not exist` });
    await carryOut(
      machine,
      place({ className, selector, tolerations, amounts, preferred: poolsNear(machine) }, pools.list().map(offerOf)),
    );
  }

  new Controller(context, { name: 'machine scheduler', reconcile, workers: 1 })
    .for(Machine)
    .watches(Machine, waiting, ({ type }) => type === 'deleted')
    .watches(MachineClass, waiting)
    .watches(MachinePool, waiting);
}

export function startVolumeScheduler(context: ControllerContext): void {
  const { informers } = context;
  const [volumes, classes, pools] = [informers.of(Volume), informers.of(VolumeClass), informers.of(VolumePool)];
  const waiting = (): ObjectName[] =>
    volumes.list().flatMap(({ metadata, spec }) => (spec.volumePoolRef ? [] : metadata));
  const users = informers.of(Machine).index('uses Volume', (machine) => volumeUses(machine).map(keyOf));
  const carryOut = binder(context, 'volume-scheduler', 'volumePoolRef');

  async function reconcile(name: ObjectName): Promise<void> {
    const volume = volumes.get(name);
    if (!volume?.spec.volumeClassRef || volume.spec.volumePoolRef || volume.metadata.deletionTimestamp) return;
    const { volumeClassRef, volumePoolSelector: selector, tolerations } = volume.spec;
    const className = volumeClassRef.name;
    if (!classes.get(className)) return carryOut(volume, { why: `VolumeClass "${className}" does not exist` });
    const offers = pools.list().map((pool) => ({ pool, classes: pool.status?.availableVolumeClasses }));
    const preferred = users.get(keyOf(volume.metadata)).map(({ spec }) => spec.machinePoolRef?.name);
    await carryOut(volume, place({ className, selector, tolerations, preferred }, offers));
  }

  new Controller(context, { name: 'volume scheduler', reconcile })
    .for(Volume)
    .watches(VolumeClass, waiting)
    .watches(VolumePool, waiting);
}

function binder(
  context: ControllerContext,
  component: string,
  field: string,
): (object: Shared, placement: Placement) => Promise<void> {
  const events = new EventRecorder(context, component);
  return async (object, placement) => {
    if ('why' in placement) return events.normal(object, 'CannotSchedule', placement.why);
    const { resourceVersion } = object.metadata;
    await context.client.patch(object, { metadata: { resourceVersion }, spec: { [field]: { name: placement.pool } } });
    events.normal(object, 'Scheduled', `Assigned to pool ${placement.pool}`);
  };
}
