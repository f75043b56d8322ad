import { ClusterGateway } from '../../src/api/cluster-gateway.ts';
import { loadKubeconfig } from '../../src/client/connect.ts';

/** A gateway with the credentials of that cluster's kubeconfig. */
export async function gatewayTo(name: string, { kubeconfigPath, url }: { kubeconfigPath: string; url?: string }) {
  const { clusters, users } = await loadKubeconfig({ kubeconfig: kubeconfigPath });
  const { server = '', 'certificate-authority-data': caBundle } = clusters?.[0]?.cluster ?? {};
  const {
    'client-certificate-data': certificate = '',
    'client-key-data': privateKey = '',
    token,
  } = users?.[0]?.user ?? {};
  return ClusterGateway.of({
    metadata: { name },
    spec: {
      access: {
        endpoint: { type: 'Const', const: { address: url ?? server, caBundle } },
        credential: token
          ? { type: 'ServiceAccountToken', serviceAccountToken: token }
          : { type: 'X509Certificate', x509: { certificate, privateKey } },
      },
    },
  });
}
