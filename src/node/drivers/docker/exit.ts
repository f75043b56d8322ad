import type { ContainerExit } from '../../driver.ts';
import type { InspectedContainer } from './engine/types.ts';

export function startError(message: string, finishedAt: number): ContainerExit {
  return { code: 128, reason: 'StartError', finishedAt, message };
}

/** How a container ended. There is no `state` of one that someone has removed from the engine. */
export function exitOf(
  state: InspectedContainer['State'] | undefined,
  facts: { finishedAt: number; message: string; sawOom: boolean },
): ContainerExit {
  const { finishedAt } = facts;
  if (!state) return { code: 255, reason: 'Unknown', finishedAt };
  // The engine's time for "never" is in the year 1.
  if (!(Date.parse(state.StartedAt) > 0)) return startError(state.Error || 'its start was interrupted', finishedAt);
  const code = state.ExitCode;
  const reason = code === 0 ? 'Completed' : state.OOMKilled || facts.sawOom ? 'OOMKilled' : 'Error';
  return { code, reason, finishedAt, message: facts.message || undefined };
}
