import type { LifecycleHandler } from '../../api/generated/core-v1.ts';
import { delay } from '../../base/delay.ts';
import { messageOf } from '../../base/errors.ts';
import type { Frozen } from '../../base/json.ts';
import { factsOf, type PodContext } from '../pods/pod-context.ts';
import type { ContainerSlot } from '../pods/state.ts';
import { type CheckTarget, runCheck } from './checks.ts';

export function checkTarget(
  context: PodContext,
  slot: ContainerSlot,
  containerId: string,
  purpose: string,
): CheckTarget {
  const { podIp = '' } = factsOf(context);
  return { driver: context.driver, containerId, container: slot.spec, podIp, userAgent: `kube-${purpose}/1.34` };
}

/** Resolves with whether the hook failed. An HTTP hook that gets any answer has not. */
export async function runHook(
  context: PodContext,
  slot: ContainerSlot,
  containerId: string,
  hook: Frozen<LifecycleHandler>,
  signal: AbortSignal,
): Promise<boolean> {
  if (hook.sleep) await delay(context.clock, Number(hook.sleep.seconds) * 1000, signal);
  if (hook.sleep || context.driver.simulation) return false;
  // The API takes a TCP hook, but no kubelet runs one.
  if (hook.tcpSocket) return true;
  const checking = runCheck(hook, checkTarget(context, slot, containerId, 'lifecycle'), signal);
  const failure = await context.pending.track('running a hook', checking).catch(messageOf);
  return failure !== undefined && !(hook.httpGet && failure.startsWith('HTTP probe failed'));
}
