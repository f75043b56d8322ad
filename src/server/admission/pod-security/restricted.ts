// The Restricted level of the Pod Security Standards.
import { addedCapabilities, unconfinedSeccomp } from './baseline.ts';
import { type Check, containersWhere, settersOf, type Subject, usersOf, violation } from './subject.ts';

interface RestrictedCheck {
  readonly applies: (pod: Subject) => boolean;
  readonly check: Check;
}

const allowedVolumes = [
  'configMap',
  'csi',
  'downwardAPI',
  'emptyDir',
  'ephemeral',
  'image',
  'persistentVolumeClaim',
  'projected',
  'secret',
];

const since =
  (first: number) =>
  ({ minor }: Subject): boolean =>
    minor >= first;
const onLinuxSince =
  (first: number) =>
  ({ minor, spec }: Subject): boolean =>
    minor >= first && (minor < 25 || spec.os?.name !== 'windows');

/** In the order in which they are reported. One that applies replaces the baseline check of the same name. */
export const restricted: Readonly<Record<string, RestrictedCheck>> = {
  privilegeEscalation: {
    applies: onLinuxSince(8),
    check(pod) {
      const who = containersWhere(pod, ({ allowPrivilegeEscalation }) => allowPrivilegeEscalation !== false);
      return violation(
        'allowPrivilegeEscalation != false',
        who && `${who} must set securityContext.allowPrivilegeEscalation=false`,
      );
    },
  },
  capabilities: {
    applies: onLinuxSince(22),
    check(pod) {
      const who = containersWhere(pod, ({ capabilities }) => !capabilities?.drop?.includes('ALL'));
      const kept = who && `${who} must set securityContext.capabilities.drop=["ALL"]`;
      return violation('unrestricted capabilities', kept, addedCapabilities(pod, ['NET_BIND_SERVICE']));
    },
  },
  volumes: {
    applies: since(0),
    check({ spec: { volumes = [] } }) {
      const users = usersOf('volume', volumes, 'restricted volume type', ({ name: _, ...sources }) =>
        Object.keys(sources).filter((source) => !allowedVolumes.includes(source)),
      );
      return violation('restricted volume types', users);
    },
  },
  runAsNonRoot: {
    applies: since(0),
    check(pod) {
      const reason = 'runAsNonRoot != true';
      const { who } = settersOf(pod, ({ runAsNonRoot }) => runAsNonRoot === false && 'false');
      if (who) return violation(reason, `${who} must not set securityContext.runAsNonRoot=false`);
      const silent = containersWhere(pod, (own) => !own.runAsNonRoot && !pod.spec.securityContext?.runAsNonRoot);
      return violation(reason, silent && `pod or ${silent} must set securityContext.runAsNonRoot=true`);
    },
  },
  runAsUser: {
    applies: since(23),
    check(pod) {
      const { who } = settersOf(pod, ({ runAsUser }) => runAsUser === 0 && '0');
      return violation('runAsUser=0', who && `${who} must not set runAsUser=0`);
    },
  },
  seccomp: {
    applies: onLinuxSince(19),
    check(pod) {
      const silent = containersWhere(pod, (own) => !own.seccompProfile && !pod.spec.securityContext?.seccompProfile);
      const unset =
        silent && `pod or ${silent} must set securityContext.seccompProfile.type to "RuntimeDefault" or "Localhost"`;
      return violation('seccompProfile', unconfinedSeccomp(pod) || unset);
    },
  },
};
