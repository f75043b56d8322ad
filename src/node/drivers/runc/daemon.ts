// Processes that outlive Pinnace, and that its next run must recognise although pids are reused.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { signalProcess } from '../../../base/process.ts';

export interface Daemon {
  readonly pid: number;
  /** The boot, and the moment in it at which the process began. */
  readonly birth: string | undefined;
}

export function daemonOf(pid: number): Daemon {
  return { pid, birth: birthOf(pid) };
}

export function isAlive(daemon: Daemon | undefined): daemon is Daemon {
  return daemon?.birth !== undefined && birthOf(daemon.pid) === daemon.birth;
}

export async function endDaemon(daemon: Daemon | undefined): Promise<void> {
  if (isAlive(daemon)) signalProcess(daemon.pid, 'SIGKILL');
  // It is not our child, so no event tells of its end.
  for (let waitMs = 1; waitMs < 2000 && isAlive(daemon); waitMs *= 2) await sleep(waitMs);
}

function birthOf(pid: number): string | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    // From the third field on, since the second, the name, may hold anything.
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const [state, startTicks] = [fields[0], fields[19]];
    if (state === 'Z') return undefined;
    return `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}/${startTicks}`;
  } catch {
    return undefined;
  }
}
