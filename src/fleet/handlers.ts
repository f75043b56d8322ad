import type { Member } from './member.ts';

/** What one of these throws, or rejects with, is logged. */
export interface ClusterEventHandler {
  /** The member need not be connected or synced yet. */
  onAdd?(member: Member): unknown;
  /** The member has left, or has a successor whose `onAdd` came first. Its client works until the result resolves, or for `timeoutMs`. */
  onDelete?(member: Member): unknown;
  /** After its first probe, and whenever `isConnected` changes. */
  onHealthChange?(member: Member): unknown;
}

export type BeforeStartHandler = (member: Member) => unknown;

/** The user's handlers of a fleet. None runs under a lock, so each may look clusters up. */
export class Handlers {
  readonly beforeStart = new Set<BeforeStartHandler>();
  readonly events = new Set<ClusterEventHandler>();

  /** A handler that is added meanwhile runs too, as nothing is awaited between the last one and `admit`. */
  async prepare(member: Member, admit: () => void): Promise<void> {
    for (const handler of this.beforeStart) if (!member.signal.aborted) await handler(member);
    admit();
  }

  async tell(event: keyof ClusterEventHandler, member: Member): Promise<void> {
    // A copy, as a handler that one of these adds has heard of the member already.
    const handlers = Array.from(this.events);
    await Promise.all(handlers.map((handler) => reporting(member, event, () => handler[event]?.(member))));
  }
}

export async function reporting(member: Member, handler: string, call: () => unknown): Promise<void> {
  try {
    await call();
  } catch (error) {
    member.log.error(`the fleet's handler ${handler} failed`, { error });
  }
}
