import type { Driver } from '../../node/driver.ts';
import { qemuBackend } from '../qemu/backend.ts';
import type { Backend } from './provider.ts';
import { simulatedBackend } from './simulated.ts';

/**
 * What runs machines beside these nodes of one host. `directory` is its own, and outlives restarts.
 * With `prefersQemu`, machines are real if they can be, even though pods are simulated.
 */
export function backendFor(directory: string, drivers: readonly Driver[], { prefersQemu = false } = {}): Backend {
  const isSimulated = drivers.some(({ simulation }) => simulation);
  if (isSimulated && !prefersQemu) return simulatedBackend;
  const qemu = qemuBackend(
    directory,
    drivers.flatMap(({ network }) => network ?? []),
  );
  return isSimulated && qemu.obstacle ? simulatedBackend : qemu;
}
