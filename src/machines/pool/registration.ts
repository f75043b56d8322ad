import type { ControllerContext } from '../../reconcile/context.ts';
import { Controller } from '../../reconcile/controller.ts';
import type { Reference } from '../api/common.ts';
import { MachineClass, MachinePool } from '../api/compute.ts';
import { VolumeClass, VolumePool } from '../api/storage.ts';
import { changeStatus } from '../status.ts';
import { type PoolOptions, wantedMachinePool, wantedVolumePool } from './pool-objects.ts';

/** Keeps the pool's MachinePool and VolumePool, and makes them again if they are deleted. */
export function keepPoolRegistered(context: ControllerContext, options: PoolOptions): void {
  const { client, clock, informers } = context;
  const { name } = options;

  async function registerMachinePool(): Promise<void> {
    const old = informers.of(MachinePool).get(name);
    const wanted = wantedMachinePool(options, informers.of(MachineClass).list(), old, clock.now());
    await changeStatus(client, old ?? (await client.create(wanted)), wanted.status);
  }

  async function registerVolumePool(): Promise<void> {
    const old = informers.of(VolumePool).get(name);
    const wanted = wantedVolumePool(options, informers.of(VolumeClass).list(), old, clock.now());
    await changeStatus(client, old ?? (await client.create(wanted)), wanted.status);
  }

  const itself = (): Reference[] => [{ name }];
  new Controller(context, { name: 'machine pool', reconcile: registerMachinePool })
    .watches(MachinePool, itself)
    .watches(MachineClass, itself)
    .queue.add({ name });
  new Controller(context, { name: 'volume pool', reconcile: registerVolumePool })
    .watches(VolumePool, itself)
    .watches(VolumeClass, itself)
    .queue.add({ name });
}
