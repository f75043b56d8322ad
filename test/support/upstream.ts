import { connect } from '../../src/client/connect.ts';
import { startClusterProcess, upstreamCommand } from '../../tools/lib/cluster-process.ts';

/** The programs that each mode of real Kubernetes needs, for `needs`. */
export const upstreamPrograms = {
  api: ['kube-apiserver', 'etcd'],
  full: ['kube-apiserver', 'etcd', 'kube-controller-manager', 'kube-scheduler'],
  node: ['sandbox', 'kube-apiserver', 'etcd', 'kubelet', 'containerd'],
};

/** Real Kubernetes 1.34. It has `kubeconfigPath`, `client`, `http` for raw requests, and `stop()`. */
export async function startUpstream(mode: keyof typeof upstreamPrograms) {
  const cluster = await startClusterProcess(upstreamCommand(mode));
  return { ...cluster, client: await connect({ kubeconfig: cluster.kubeconfigPath }) };
}
