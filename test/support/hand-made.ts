// Nodes and pods for clusters without a node agent, where a test plays the agent's part.
import { Node, type NodeSpec, Pod, type PodSpec } from '../../src/api/generated/core-v1.ts';
import type { Stored } from '../../src/api/kind.ts';
import type { Client } from '../../src/client/client.ts';

export function node(name: string, labels: Record<string, string> = {}, spec: NodeSpec = {}): Node {
  const status = {
    allocatable: { cpu: '2', memory: '2Gi', pods: '110' },
    conditions: [{ type: 'Ready', status: 'True' }],
  };
  return Node.of({
    metadata: { name, labels: { 'kubernetes.io/hostname': name, ...labels } },
    spec,
    status: status as Node['status'],
  });
}

/** Its label `app` is its name up to the first dash. */
export function pod(name: string, { cpu, ...spec }: Partial<PodSpec> & { cpu?: string } = {}): Pod {
  const container = { name: 'main', image: 'example.test/app:1', resources: cpu ? { requests: { cpu } } : {} };
  return Pod.of({
    metadata: { name, labels: { app: name.replace(/-.*/, '') } },
    spec: { containers: [container], ...spec },
  });
}

export function markReady(client: Client, target: Pod, podIP = '10.244.0.9'): Promise<Stored<Pod>> {
  const longAgo = '2020-01-01T00:00:00Z';
  const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: longAgo }];
  const status = { phase: 'Running', startTime: longAgo, podIP, podIPs: [{ ip: podIP }], conditions };
  return client.patch(target, { status }, { subresource: 'status' });
}

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}
