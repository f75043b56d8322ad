// cluster.core.oam.dev/v1alpha1, which makes this cluster a hub. The proxy's code loads on first use.
import { gatewayResource } from '../../api/cluster-gateway.ts';
import { definitionSchema, type Schema, structOf, type StructSchema } from '../../api/schema.ts';
import type { ResourceRow } from '../../api/tables.ts';
import type { Extension } from '../extension.ts';
import { resourceOf } from '../registry.ts';
import { gatewayKind } from './kind.ts';

const row: ResourceRow = {
  ...gatewayResource,
  singular: 'clustergateway',
  verbs: ['create', 'delete', 'deletecollection', 'get', 'list', 'patch', 'update', 'watch'],
  subresources: [
    { name: 'proxy', kind: 'ClusterGatewayProxyOptions', verbs: ['create', 'delete', 'get', 'patch', 'update'] },
    { name: 'status', kind: gatewayResource.kind, verbs: ['get', 'patch', 'update'] },
  ],
};

export const clusterGateways: Extension = {
  start({ registry, store }) {
    registry.serve(row.apiVersion, [resourceOf(row, gatewayKind(store).strategy, gatewaySchema)]);
  },
  connectors: {
    'clustergateways/proxy': async (request, call, rest) =>
      (await import('./proxy.ts')).proxyToMember(request, call, rest),
  },
};

function gatewaySchema(): StructSchema {
  const text: Schema = { type: 'string' };
  const bytes: Schema = { type: 'bytes' };
  const flag: Schema = { type: 'boolean' };
  const endpoint = structOf({
    type: text,
    const: structOf({ address: text, caBundle: bytes, insecure: flag, 'proxy-url': text }),
  });
  const credential = structOf({
    type: text,
    serviceAccountToken: text,
    x509: structOf({ certificate: bytes, privateKey: bytes }),
  });
  return structOf(
    {
      kind: text,
      apiVersion: text,
      metadata: definitionSchema('meta.v1.ObjectMeta'),
      spec: structOf({ provider: text, access: structOf({ endpoint, credential }, ['endpoint', 'credential']) }, [
        'access',
      ]),
      status: structOf({ healthy: flag, healthyReason: text }, ['healthy']),
    },
    ['metadata', 'spec', 'status'],
  );
}
