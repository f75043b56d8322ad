// Rules that only show over several stored writes.
import { steady } from '../../tools/parity/answers.ts';
import type { Comparison } from '../../tools/parity/comparison.ts';

/** The first object is created. The others are merge patches, sent to `status` if they have one. */
type History = readonly [collection: string, object: object, ...patches: object[]];

const core = '/api/v1/namespaces/default';
const ports = [{ name: 'web', port: 80 }];
const serviceSpecs = [
  { type: 'ClusterIP' },
  { type: 'ClusterIP', clusterIP: 'None' },
  { type: 'ClusterIP', clusterIP: 'None', selector: { app: 'a' } },
  { type: 'NodePort' },
  { type: 'LoadBalancer', externalTrafficPolicy: 'Local', loadBalancerClass: 'example.test/a' },
  { type: 'LoadBalancer', allocateLoadBalancerNodePorts: false },
  { type: 'ExternalName', externalName: 'a.test' },
];
const size = (storage: string) => ({ accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } });
const oldClass = (name: string | null) => ({ annotations: { 'volume.beta.kubernetes.io/storage-class': name } });
const onNodes = (key: string) => ({
  nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'Exists' }] }] } },
});
const many = <T>(count: number, make: (index: number) => T) => Array.from({ length: count }, (_, index) => make(index));
const allocation = (device: string) => ({
  devices: { results: [{ request: 'a', driver: 'a.test', pool: 'a', device }] },
});
const deviceRequest = { name: 'a', exactly: { deviceClassName: 'a' } };

const histories: History[] = [
  ...serviceSpecs.flatMap((from) =>
    serviceSpecs.map((to): History => [`${core}/services`, { spec: { ...from, ports } }, { spec: { ...to, ports } }]),
  ),
  [
    `${core}/services`,
    { spec: { type: 'NodePort', clusterIP: '10.96.0.30', ports: [{ port: 80, nodePort: 30_010 }] } },
    { spec: { clusterIP: '10.96.0.31' } },
    { spec: { ports: [{ port: 80, nodePort: 80 }] } },
    { spec: { ipFamilyPolicy: 'RequireDualStack' } },
    { spec: { ipFamilies: ['IPv6'] } },
    { status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } },
  ],
  [`${core}/services`, { spec: { clusterIP: '10.96.0.30', ports } }],
  [`${core}/services`, { spec: { clusterIP: 'fd00::1', ports } }],
  [`${core}/services`, { spec: { type: 'NodePort', ports: [{ port: 80, nodePort: 30_010 }] } }],
  [
    `${core}/persistentvolumeclaims`,
    { spec: size('2Gi') },
    { spec: { storageClassName: 'a', volumeName: 'a' } },
    { spec: { volumeName: 'b' } },
    { spec: { volumeAttributesClassName: 'a' } },
    { status: { phase: 'Bound', capacity: { storage: '2Gi' }, currentVolumeAttributesClassName: 'a' } },
    { spec: size('1Gi') },
    { spec: { volumeAttributesClassName: 'b' } },
    { spec: { volumeAttributesClassName: null } },
    { status: { allocatedResources: { cpu: '1' }, allocatedResourceStatuses: { 'a.test/b': 'Other' } } },
  ],
  [
    `${core}/persistentvolumeclaims`,
    { metadata: oldClass('a'), spec: size('1Gi') },
    { spec: { storageClassName: 'b' } },
    { metadata: oldClass('b') },
    { metadata: oldClass(null), spec: { storageClassName: 'a' } },
  ],
  [
    '/api/v1/persistentvolumes',
    {
      spec: {
        accessModes: ['ReadWriteOnce'],
        capacity: { storage: '1Gi' },
        csi: { driver: 'a.test', volumeHandle: 'a' },
      },
    },
    { spec: onNodes('beta.kubernetes.io/os') },
    { spec: onNodes('kubernetes.io/os') },
    { spec: onNodes('beta.kubernetes.io/os') },
    { spec: { csi: { controllerExpandSecretRef: { name: 'a', namespace: 'a' } } } },
    { spec: { csi: { controllerExpandSecretRef: { name: 'b' } } } },
    { spec: { nfs: { server: 'a', path: '/' }, gcePersistentDisk: { pdName: 'a' } } },
  ],
  ['/api/v1/nodes', {}, { spec: { podCIDR: '10.244.9.0/24' } }, { spec: { podCIDR: '10.244.8.0/24' } }],
  ['/api/v1/nodes', { metadata: { annotations: { 'scheduler.alpha.kubernetes.io/taints': '[{"key":"a"}]' } } }],
  ['/api/v1/nodes', { metadata: { annotations: { 'scheduler.alpha.kubernetes.io/preferAvoidPods': 'text' } } }],
  [`${core}/configmaps`, { data: { a: 'x'.repeat(2 ** 20 + 1) } }],
  [`${core}/configmaps`, { data: { a: '' }, binaryData: { a: '' } }],
  [
    `${core}/endpoints`,
    { subsets: [{ addresses: ['0.0.0.0', '::1', '224.0.0.1', '::ffff:169.254.0.1'].map((ip) => ({ ip })) }] },
  ],
  [
    '/apis/networking.k8s.io/v1/servicecidrs',
    { spec: { cidrs: ['fd00:b::/112'] } },
    { spec: { cidrs: ['fd00:b::/112', 'fd00:c::/112'] } },
  ],
  [
    '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices',
    { addressType: 'IPv6', endpoints: [{ addresses: ['fd00:0::1', '192.0.2.1'] }] },
  ],
  [
    '/apis/resource.k8s.io/v1/deviceclasses',
    { spec: { selectors: many(33, () => ({ cel: { expression: 'true' } })) } },
  ],
  [
    '/apis/resource.k8s.io/v1/namespaces/default/resourceclaims',
    { spec: { devices: { requests: [{ name: 'a', exactly: { deviceClassName: 'a', adminAccess: true } }] } } },
  ],
  [
    '/apis/resource.k8s.io/v1/namespaces/default/resourceclaims',
    { spec: { devices: { requests: [deviceRequest] } } },
    { status: { allocation: allocation('a'), devices: [{ driver: 'a.test', pool: 'a', device: 'a' }] } },
    { status: { allocation: allocation('b') } },
    { status: { allocation: null } },
  ],
];

/** Who owns which field is left to the trials. */
function withoutOwners(body: unknown) {
  const { metadata, ...rest } = body as { metadata: object };
  return steady({ ...rest, metadata: { ...metadata, managedFields: undefined } });
}

export async function runHistories(comparison: Comparison) {
  for (const [index, [collection, object, ...patches]] of histories.entries()) {
    const name = `history-${index}`;
    const metadata = { name, ...('metadata' in object && (object.metadata as object)) };
    const created = await comparison.send('POST', collection, { ...object, metadata });
    const label = `${collection} ${JSON.stringify(object).slice(0, 150)}`;
    comparison.judge('create', label, created, withoutOwners);
    for (const patch of patches) {
      const path = `${collection}/${name}${'status' in patch ? '/status' : ''}`;
      const replies = await comparison.send('PATCH', path, patch, { 'content-type': 'application/merge-patch+json' });
      comparison.judge('update', `${label}, then ${JSON.stringify(patch)}`, replies, withoutOwners);
    }
  }
}
