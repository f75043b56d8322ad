import { afterAll, beforeAll, expect, test } from 'vitest';
import { hasReason } from '../../../api/errors.ts';
import type { UntypedObject } from '../../../api/kind.ts';
import { parseYaml } from '../../../api/yaml.ts';
import { type Cluster, startCluster } from '../../../cluster/index.ts';

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster({ runtime: 'none', controllers: 'none' });
});
afterAll(() => cluster.stop());

/** `type` is such as `Secret` or `Lease coordination`, and `fields` is the inside of a YAML mapping. */
function objectOf(type: string, fields: string) {
  const [kind, group] = type.split(' ');
  const apiVersion = group ? `${group}.k8s.io/v1` : 'v1';
  return {
    apiVersion,
    kind,
    metadata: { generateName: 'a' },
    ...(parseYaml(`{${fields}}`) as object),
  } as UntypedObject;
}

async function causesOf(write: Promise<unknown>) {
  const error: unknown = await write.catch((thrown: unknown) => thrown);
  if (!hasReason(error, 'Invalid')) return error;
  return error.details?.causes?.map(({ reason, field }) => `${reason?.replace('FieldValue', '')} ${field}`).join(', ');
}

const claim = 'accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}';

test.each([
  ['Secret', 'stringData: {a: text}', 'type: Opaque, data: {a: dGV4dA==}'],
  ['Node', 'status: {capacity: {cpu: 1500u}}', 'status: {allocatable: {cpu: 2m}}'],
  ['Service', 'spec: {clusterIP: None}', 'spec: {ipFamilies: [IPv4, IPv6], sessionAffinity: None}'],
  [
    'LimitRange',
    'spec: {limits: [{type: Container, max: {cpu: 1}}]}',
    'spec: {limits: [{defaultRequest: {cpu: "1"}}]}',
  ],
  ['NetworkPolicy networking', 'spec: {egress: [{}]}', 'spec: {policyTypes: [Ingress, Egress]}'],
  ['PersistentVolumeClaim', `spec: {${claim}}`, 'spec: {volumeMode: Filesystem}, status: {phase: Pending}'],
  ['CSIDriver storage', '', 'spec: {attachRequired: true, volumeLifecycleModes: [Persistent]}'],
])('%s {%s} gets {%s}', async (type, fields, defaults) => {
  expect(await cluster.client.create(objectOf(type, fields))).toMatchObject(parseYaml(`{${defaults}}`) as object);
});

test.each([
  ['ConfigMap', 'data: {"..": a}', 'Invalid data[..]'],
  ['Secret', 'type: kubernetes.io/tls', 'Required data[tls.crt], Required data[tls.key]'],
  ['Node', 'spec: {taints: [{key: a}]}', 'Required metadata.taints[0].effect'],
  ['Service', 'spec: {ports: [{port: 80, nodePort: 30000}]}', 'Forbidden spec.ports[0].nodePort'],
  ['Endpoints', 'subsets: [{addresses: [{ip: 127.0.0.1}]}]', 'Invalid subsets[0].addresses[0].ip'],
  ['EndpointSlice discovery', 'addressType: IPv4, ports: [{}, {}]', 'Duplicate ports[1].name'],
  ['Ingress networking', 'spec: {defaultBackend: {service: {name: a}}}', 'Required spec.defaultBackend'],
  ['ResourceQuota', 'spec: {hard: {cpu: 1}, scopes: [BestEffort]}', 'Invalid spec.scopes'],
  ['LimitRange', 'spec: {limits: [{type: Pod, min: {cpu: 2}, max: {cpu: 1}}]}', 'Invalid spec.limits[0].min[cpu]'],
  ['PersistentVolume', 'spec: {capacity: {storage: 1}, accessModes: [ReadWriteOnce]}', 'Required spec'],
  ['PriorityClass scheduling', 'value: 1000000001', 'Forbidden value'],
  ['ResourceClaim resource', 'spec: {devices: {requests: [{name: a}]}}', 'Required spec.devices.requests[0]'],
  ['FlowSchema flowcontrol.apiserver', '', 'Required spec.priorityLevelConfiguration.name'],
])('%s {%s} is refused: %s', async (type, fields, causes) => {
  expect(await causesOf(cluster.client.create(objectOf(type, fields)))).toBe(causes);
});

test.each([
  ['ConfigMap', 'immutable: true', 'data: {a: b}', 'Forbidden data'],
  ['Secret', '', 'type: other', 'Invalid type'],
  ['Node', 'spec: {providerID: a}', 'spec: {providerID: b}', 'Forbidden spec.providerID'],
  ['PersistentVolumeClaim', `spec: {${claim}}`, 'spec: {resources: {requests: {storage: 2Gi}}}', 'Forbidden spec'],
  ['StorageClass storage', 'provisioner: a', 'provisioner: b', 'Forbidden provisioner'],
  ['RuntimeClass node', 'handler: a', 'handler: b', 'Invalid handler'],
])('%s {%s} cannot change to {%s}', async (type, fields, change, causes) => {
  const created = await cluster.client.create(objectOf(type, fields));
  expect(await causesOf(cluster.client.patch(created, parseYaml(`{${change}}`) as object))).toBe(causes);
});
