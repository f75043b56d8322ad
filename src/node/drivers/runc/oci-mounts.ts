import { join, posix } from 'node:path';
import type { ContainerSpec, Mount } from '../../driver.ts';
import type { HostFacts } from './host.ts';

export interface OciMount {
  readonly destination: string;
  readonly type: string;
  readonly source: string;
  readonly options: readonly string[];
}

const propagations = { None: 'rprivate', HostToContainer: 'rslave', Bidirectional: 'rshared' };

export function bindMount(
  source: string,
  destination: string,
  { readOnly = false, propagation = 'None' }: Partial<Pick<Mount, 'readOnly' | 'propagation'>> = {},
): OciMount {
  const options = ['rbind', propagations[propagation], readOnly ? 'ro' : 'rw'];
  return { destination: posix.resolve('/', destination), type: 'bind', source, options };
}

/** All mounts of a container, outermost first. Of two at one place, the later of `own` wins over all others. */
export function mountsOf(
  { pod, container }: ContainerSpec,
  sharedFolder: string,
  own: readonly OciMount[],
  { canWriteSys }: HostFacts,
): OciMount[] {
  const { privileged, readOnlyRootFilesystem: readOnly } = container.securityContext ?? {};
  const inert = ['nosuid', 'noexec', 'nodev'];
  const kernelAccess = privileged && canWriteSys ? 'rw' : 'ro';
  const virtual = (destination: string, type: string, ...options: string[]): OciMount => ({
    destination,
    type,
    source: type,
    options,
  });
  const hasOwnDev = own.some(({ destination }) => destination === '/dev');
  const standard = [
    virtual('/proc', 'proc', ...inert),
    virtual('/dev', 'tmpfs', 'nosuid', 'strictatime', 'mode=755', 'size=65536k'),
    virtual('/dev/pts', 'devpts', 'nosuid', 'noexec', 'newinstance', 'ptmxmode=0666', 'mode=0620'),
    virtual('/dev/mqueue', 'mqueue', ...inert),
    bindMount(pod.spec?.hostIPC ? '/dev/shm' : join(sharedFolder, 'shm'), '/dev/shm'),
    virtual('/sys', 'sysfs', ...inert, kernelAccess),
    virtual('/sys/fs/cgroup', 'cgroup', ...inert, 'relatime', kernelAccess),
    ...['hosts', 'hostname', 'resolv.conf'].map((name) =>
      bindMount(join(sharedFolder, name), `/etc/${name}`, { readOnly: readOnly && name !== 'hosts' }),
    ),
  ].filter(({ destination }) => !(hasOwnDev && destination.startsWith('/dev/')));
  const byDestination = new Map([...standard, ...own].map((mount) => [mount.destination, mount]));
  const depth = ({ destination }: OciMount): number => destination.split('/').length;
  return [...byDestination.values()].sort((a, b) => depth(a) - depth(b));
}
