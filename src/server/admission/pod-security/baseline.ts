// The Baseline level of the Pod Security Standards.
import {
  type Check,
  containersWhere,
  named,
  plural,
  quoted,
  settersOf,
  type Subject,
  usersOf,
  violation,
} from './subject.ts';

const defaultCapabilities = [
  'AUDIT_WRITE',
  'CHOWN',
  'DAC_OVERRIDE',
  'FOWNER',
  'FSETID',
  'KILL',
  'MKNOD',
  'NET_BIND_SERVICE',
  'SETFCAP',
  'SETGID',
  'SETPCAP',
  'SETUID',
  'SYS_CHROOT',
];

// These two give the minor version from which a value is allowed.
const safeSysctls = new Map([
  ['kernel.shm_rmid_forced', 0],
  ['net.ipv4.ip_local_port_range', 0],
  ['net.ipv4.ip_unprivileged_port_start', 0],
  ['net.ipv4.ping_group_range', 0],
  ['net.ipv4.tcp_syncookies', 0],
  ['net.ipv4.ip_local_reserved_ports', 27],
  ['net.ipv4.tcp_fin_timeout', 29],
  ['net.ipv4.tcp_keepalive_intvl', 29],
  ['net.ipv4.tcp_keepalive_probes', 29],
  ['net.ipv4.tcp_keepalive_time', 29],
  ['net.ipv4.tcp_rmem', 32],
  ['net.ipv4.tcp_wmem', 32],
]);
const containerSeLinuxTypes = new Map([
  ['container_t', 0],
  ['container_init_t', 0],
  ['container_kvm_t', 0],
  ['container_engine_t', 31],
]);

function isAllowed(since: ReadonlyMap<string, number>, value: string, minor: number): boolean {
  const first = since.get(value);
  return first !== undefined && first <= minor;
}

const unconfined = (profile: { readonly type: string } | undefined): string | undefined =>
  profile && profile.type !== 'RuntimeDefault' && profile.type !== 'Localhost' ? profile.type : undefined;

function forbiddenAnnotations({ annotations }: Subject, keys: RegExp, allowed: RegExp): string[] {
  return Object.entries(annotations)
    .filter(([key, value]) => keys.test(key) && !allowed.test(value))
    .map(([key, value]) => `${key}="${value}"`)
    .sort();
}

export function addedCapabilities(pod: Subject, allowed: readonly string[]): string {
  const { who, values } = settersOf(pod, ({ capabilities }) =>
    capabilities?.add?.filter((name) => !allowed.includes(name)),
  );
  return who && `${who} must not include ${quoted(values)} in securityContext.capabilities.add`;
}

export function unconfinedSeccomp(pod: Subject): string {
  const { who, values } = settersOf(pod, ({ seccompProfile }) => unconfined(seccompProfile));
  return who && `${who} must not set securityContext.seccompProfile.type to ${quoted(values)}`;
}

/** In the order in which they are reported. */
export const baseline: Readonly<Record<string, Check>> = {
  appArmor(pod) {
    const fields = settersOf(pod, ({ appArmorProfile }) => unconfined(appArmorProfile));
    const annotations = forbiddenAnnotations(
      pod,
      /^container\.apparmor\.security\.beta\.kubernetes\.io\//,
      /^(runtime\/default|localhost\/.*|)$/,
    );
    const who = [fields.who, annotations.length > 0 && plural('annotation', annotations.length)]
      .filter(Boolean)
      .join(' and ');
    const values = [...fields.values, ...annotations];
    const reason = plural('forbidden AppArmor profile', values.length);
    return violation(reason, who && `${who} must not set AppArmor profile type to ${quoted(values)}`);
  },
  capabilities: (pod) => violation('non-default capabilities', addedCapabilities(pod, defaultCapabilities)),
  hostNamespaces({ spec }) {
    const shared = (['hostNetwork', 'hostPID', 'hostIPC'] as const).filter((field) => spec[field]);
    return violation('host namespaces', shared.map((field) => `${field}=true`).join(', '));
  },
  volumes: ({ spec }) =>
    violation('hostPath volumes', named('volume', spec.volumes?.filter(({ hostPath }) => hostPath) ?? [])),
  hostPorts({ containers }) {
    const users = usersOf(
      'container',
      containers,
      'hostPort',
      ({ ports = [] }) => ports.flatMap(({ hostPort }) => (hostPort ? [String(hostPort)] : [])),
      (ports) => ports.join(', '),
    );
    return violation('hostPort', users);
  },
  probeHosts({ containers, minor }) {
    const reason = 'probe or lifecycle host';
    const users = usersOf(
      'container',
      containers,
      reason,
      ({ livenessProbe, readinessProbe, startupProbe, lifecycle }) =>
        [livenessProbe, readinessProbe, startupProbe, lifecycle?.postStart, lifecycle?.preStop].flatMap(
          (handler) => handler?.httpGet?.host ?? handler?.tcpSocket?.host ?? [],
        ),
    );
    return minor < 34 ? undefined : violation(reason, users);
  },
  privileged(pod) {
    const who = containersWhere(pod, ({ privileged }) => privileged);
    return violation('privileged', who && `${who} must not set securityContext.privileged=true`);
  },
  procMount(pod) {
    const { who, values } = settersOf(pod, ({ procMount }) => procMount !== 'Default' && procMount);
    return violation('procMount', who && `${who} must not set securityContext.procMount to ${quoted(values)}`);
  },
  seLinux(pod) {
    const badType = (type: string | undefined): string[] =>
      type && !isAllowed(containerSeLinuxTypes, type, pod.minor) ? [type] : [];
    const { who } = settersOf(pod, ({ seLinuxOptions: { type, user, role } = {} }) => user ?? role ?? badType(type));
    const types = settersOf(pod, ({ seLinuxOptions }) => badType(seLinuxOptions?.type)).values;
    const fields = (['user', 'role'] as const).filter(
      (field) => settersOf(pod, (own) => own.seLinuxOptions?.[field]).who,
    );
    const found = [
      ...(types.length > 0 ? [`${plural('type', types.length)} ${quoted(types)}`] : []),
      ...fields.map((field) => `${field} may not be set`),
    ];
    return violation(
      'seLinuxOptions',
      who && `${who} set forbidden securityContext.seLinuxOptions: ${found.join('; ')}`,
    );
  },
  seccomp(pod) {
    if (pod.minor >= 19) return violation('seccompProfile', unconfinedSeccomp(pod));
    const found = forbiddenAnnotations(
      pod,
      /^(container\.)?seccomp\.security\.alpha\.kubernetes\.io\//,
      /^((runtime|docker)\/default|localhost\/.*)$/,
    );
    const detail = `forbidden ${plural('annotation', found.length)} ${found.join(', ')}`;
    return found.length > 0 ? violation('seccompProfile', detail) : undefined;
  },
  sysctls({ spec, minor }) {
    const names = spec.securityContext?.sysctls?.map(({ name }) => name) ?? [];
    return violation('forbidden sysctls', names.filter((name) => !isAllowed(safeSysctls, name, minor)).join(', '));
  },
  hostProcess(pod) {
    const { who } = settersOf(pod, ({ windowsOptions }) => windowsOptions?.hostProcess && 'true');
    return violation('hostProcess', who && `${who} must not set securityContext.windowsOptions.hostProcess=true`);
  },
};
