// The RuntimeDefault profile: system calls that reach beyond a container fail, unless it has a capability for them.

const [permissionDenied, notImplemented] = [1, 38];

const neverAllowed = `add_key keyctl request_key io_uring_enter io_uring_register io_uring_setup kexec_file_load
  kexec_load migrate_pages move_pages nfsservctl pivot_root swapoff swapon sysfs _sysctl uselib userfaultfd ustat vm86
  vm86old vmsplice create_module get_kernel_syms query_module`;

/** A call that is listed twice needs either capability. */
const allowedBy = {
  CAP_SYS_ADMIN: `bpf clone3 fanotify_init fsconfig fsmount fsopen fspick lookup_dcookie mount mount_setattr move_mount
    open_tree perf_event_open quotactl quotactl_fd setdomainname sethostname setns syslog umount umount2 unshare`,
  CAP_BPF: 'bpf',
  CAP_DAC_READ_SEARCH: 'open_by_handle_at',
  CAP_PERFMON: 'perf_event_open',
  CAP_SYS_BOOT: 'reboot',
  CAP_SYS_CHROOT: 'chroot',
  CAP_SYS_MODULE: 'delete_module finit_module init_module',
  CAP_SYS_NICE: 'get_mempolicy mbind set_mempolicy set_mempolicy_home_node',
  CAP_SYS_PACCT: 'acct',
  CAP_SYS_PTRACE: 'kcmp pidfd_getfd process_madvise',
  CAP_SYS_RAWIO: 'ioperm iopl',
  CAP_SYS_TIME: 'clock_settime clock_settime64 settimeofday stime',
  CAP_SYS_TTY_CONFIG: 'vhangup',
  CAP_SYSLOG: 'syslog',
};

/** The CLONE_NEW flags: mount, cgroup, UTS, IPC, user, PID and network. */
const namespaceFlags = [0x20000, 0x2000000, 0x4000000, 0x8000000, 0x10000000, 0x20000000, 0x40000000];
const vsockFamily = 40;

const architectures: Partial<Record<string, string[]>> = {
  x64: ['SCMP_ARCH_X86_64', 'SCMP_ARCH_X86', 'SCMP_ARCH_X32'],
  arm64: ['SCMP_ARCH_AARCH64', 'SCMP_ARCH_ARM'],
};

export function defaultSeccompProfile(capabilities: readonly string[]): object {
  const words = (text: string): string[] => text.split(/\s+/);
  const groups = Object.entries(allowedBy);
  const allowed = new Set(
    groups.flatMap(([capability, calls]) => (capabilities.includes(capability) ? words(calls) : [])),
  );
  const denied = new Set(
    [neverAllowed, ...Object.values(allowedBy)].flatMap(words).filter((call) => !allowed.has(call)),
  );
  const deny = (names: string[], errnoRet: number, args?: object[]): object => ({
    names,
    action: 'SCMP_ACT_ERRNO',
    errnoRet,
    args,
  });
  // A filter cannot see clone3's flags. Told that there is no such call, C libraries use clone.
  const newNamespaces = denied.delete('clone3')
    ? [
        deny(['clone3'], notImplemented),
        ...namespaceFlags.map((flag) =>
          deny(['clone'], permissionDenied, [{ index: 0, op: 'SCMP_CMP_MASKED_EQ', value: flag, valueTwo: flag }]),
        ),
      ]
    : [];
  return {
    defaultAction: 'SCMP_ACT_ALLOW',
    architectures: architectures[process.arch],
    syscalls: [
      deny([...denied], permissionDenied),
      deny(['socket'], permissionDenied, [{ index: 0, op: 'SCMP_CMP_EQ', value: vsockFamily }]),
      ...newNamespaces,
    ],
  };
}
