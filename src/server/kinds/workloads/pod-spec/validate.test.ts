import { expect, test } from 'vitest';
import { canonicalize } from '../../../../api/canonical.ts';
import { Pod, type PodSpec } from '../../../../api/generated/core-v1.ts';
import { kindSchema } from '../../../../api/schema.ts';
import { collectCauses } from '../../../validation/field-path.ts';
import { defaultPodSpec } from './defaults.ts';
import { validatePodSpec } from './validate.ts';
import { templateWarnings } from './warnings.ts';

const web = { name: 'web', image: 'web' };
const container = (fields: object) => ({ containers: [{ ...web, ...fields }] });

function specWith(fields: object): PodSpec {
  const { spec } = canonicalize(kindSchema(Pod), { spec: { containers: [web], ...fields } }) as Pod;
  defaultPodSpec(spec);
  return spec;
}

test.each<[string, object, ...string[]]>([
  ['nothing but a container', {}],
  ['no container', { containers: [] }, 'Required containers'],
  ['one name twice', { initContainers: [web] }, 'Duplicate initContainers[0].name'],
  [
    'a port out of range',
    container({ ports: [{ containerPort: 70_000 }] }),
    'Invalid containers[0].ports[0].containerPort',
  ],
  [
    'one host port twice',
    container({
      ports: [
        { containerPort: 1, hostPort: 1 },
        { containerPort: 2, hostPort: 1 },
      ],
    }),
    'Duplicate containers[0].ports[1].hostPort',
  ],
  [
    'a value and a source',
    container({ env: [{ name: 'A', value: 'a', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }] }),
    'Invalid containers[0].env[0].valueFrom',
  ],
  [
    'all labels in a variable',
    container({ env: [{ name: 'A', valueFrom: { fieldRef: { fieldPath: 'metadata.labels' } } }] }),
    'NotSupported containers[0].env[0].valueFrom.fieldRef.fieldPath',
  ],
  [
    'a request above its limit',
    container({ resources: { requests: { cpu: 2 }, limits: { cpu: 1 } } }),
    'Invalid containers[0].resources.requests',
  ],
  [
    'a device without a limit',
    container({ resources: { requests: { 'example.com/gpu': 1 } } }),
    'Required containers[0].resources.limits',
  ],
  [
    'huge pages alone',
    container({ resources: { limits: { 'hugepages-2Mi': '2Mi' } } }),
    'Forbidden containers[0].resources',
  ],
  ['a probe that does nothing', container({ livenessProbe: {} }), 'Required containers[0].livenessProbe'],
  [
    'a sleep beyond the grace period',
    container({ lifecycle: { preStop: { sleep: { seconds: 31 } } } }),
    'Invalid containers[0].lifecycle.preStop.sleep',
  ],
  [
    'a probe on an init container',
    { initContainers: [{ name: 'setup', image: 'a', startupProbe: { exec: { command: ['a'] } } }] },
    'Forbidden initContainers[0].startupProbe',
  ],
  [
    'a probe on a sidecar',
    {
      initContainers: [
        { name: 'side', image: 'a', restartPolicy: 'Always', startupProbe: { exec: { command: ['a'] } } },
      ],
    },
  ],
  [
    'a mount of a faulty volume',
    { volumes: [{ name: 'a', secret: {} }], ...container({ volumeMounts: [{ name: 'a', mountPath: '/a' }] }) },
    'Required volumes[0].secret.secretName',
    'NotFound containers[0].volumeMounts[0].name',
  ],
  ['two sources', { volumes: [{ name: 'a', emptyDir: {}, nfs: {} }] }, 'Forbidden volumes[0].nfs'],
  [
    'a file above its volume',
    { volumes: [{ name: 'a', configMap: { name: 'a', items: [{ key: 'a', path: '../a' }] } }] },
    'Invalid volumes[0].configMap.items[0].path',
  ],
  [
    'a host sysctl',
    { hostNetwork: true, securityContext: { sysctls: [{ name: 'net.core.somaxconn' }] } },
    'Invalid securityContext.sysctls[0].name',
  ],
  [
    'a Linux user on Windows',
    { os: { name: 'windows' }, securityContext: { runAsUser: 1 } },
    'Forbidden securityContext.runAsUser',
  ],
  ['no resolver', { dnsPolicy: 'None' }, 'Required dnsConfig'],
  ['a toleration without a key', { tolerations: [{ value: 'a' }] }, 'Invalid tolerations[0].operator'],
  [
    'a spread without a skew',
    { topologySpreadConstraints: [{ topologyKey: 'zone', whenUnsatisfiable: 'DoNotSchedule' }] },
    'Invalid topologySpreadConstraints[0].maxSkew',
  ],
])('a pod spec with %s', (_, fields, ...expected) => {
  const causes = collectCauses<PodSpec>((at) => validatePodSpec(specWith(fields), 'pod', at));
  expect(causes.map(({ reason, field }) => `${reason?.replace('FieldValue', '')} ${field}`)).toEqual(expected);
});

test.each([
  ['web', 'Always'],
  ['web:latest', 'Always'],
  ['localhost:5000/web', 'Always'],
  ['web:1', 'IfNotPresent'],
  [`web@sha256:${'0'.repeat(64)}`, 'IfNotPresent'],
  ['Not Valid', 'IfNotPresent'],
])('the image %s is pulled %s', (image, policy) => {
  expect(specWith(container({ image })).containers[0]?.imagePullPolicy).toBe(policy);
});

test.each([
  [
    { nodeSelector: { 'beta.kubernetes.io/os': 'linux' } },
    'spec.template.spec.nodeSelector[beta.kubernetes.io/os]: deprecated',
  ],
  [container({ env: [{ name: 'A' }, { name: 'A', value: 'a' }] }), 'env[1]: hides previous definition of "A"'],
  [container({ resources: { limits: { memory: '100m' } } }), 'limits[memory]: fractional byte value "100m"'],
])('a template with %j gets a warning', (fields, text) => {
  expect(templateWarnings({ spec: specWith(fields) }, 'spec.template')).toEqual([expect.stringContaining(text)]);
});
