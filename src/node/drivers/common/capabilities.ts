import type { SecurityContext } from '../../../api/generated/core-v1.ts';
import type { Frozen } from '../../../base/json.ts';

/** In the order of the kernel's numbers. */
const allCapabilities = `CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
  NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE
  SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL
  SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`.split(
  /\s+/,
);

const usualCapabilities = `CHOWN DAC_OVERRIDE FOWNER FSETID KILL SETGID SETUID SETPCAP NET_BIND_SERVICE NET_RAW
  SYS_CHROOT MKNOD AUDIT_WRITE SETFCAP`.split(/\s+/);

/** `ALL` counts before single names, and drops after adds. One that the node itself lacks cannot be given. */
export function capabilitiesOf(context: Frozen<SecurityContext>, available: bigint): string[] {
  const namesIn = (list: readonly string[] = []): string[] =>
    list.map((name) => name.toUpperCase().replace(/^CAP_/, ''));
  const [add, drop] = [namesIn(context.capabilities?.add), namesIn(context.capabilities?.drop)];
  const start = drop.includes('ALL') ? [] : add.includes('ALL') ? allCapabilities : usualCapabilities;
  const isWanted = (name: string): boolean =>
    context.privileged === true || ((start.includes(name) || add.includes(name)) && !drop.includes(name));
  return allCapabilities
    .filter((name, bit) => (available >> BigInt(bit)) & 1n && isWanted(name))
    .map((name) => `CAP_${name}`);
}
