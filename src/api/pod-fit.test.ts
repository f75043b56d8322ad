import { expect, test } from 'vitest';
import type { Container, ContainerPort } from './generated/core-v1.ts';
import { amountsOf, type Footprint, footprintOf, NodeUsage } from './pod-fit.ts';

const asking = (cpu: string, more?: Partial<Container>): Container => ({
  name: 'c',
  resources: { requests: { cpu } },
  ...more,
});
const listening = (port: Partial<ContainerPort>): Footprint =>
  footprintOf({ containers: [{ name: 'c', ports: [{ containerPort: 1, hostPort: 80, ...port }] }] });

test('a pod needs room for its largest init container beside its sidecars, and for its overhead', () => {
  const footprint = footprintOf({
    initContainers: [asking('200m', { restartPolicy: 'Always' }), asking('1')],
    containers: [asking('500m')],
    overhead: { cpu: '50m' },
  });
  const usage = new NodeUsage();
  const allocatable = amountsOf({ cpu: '2', pods: '2' });
  usage.add(footprint);
  expect(usage.shortages(footprint, allocatable)).toEqual([
    { resource: 'cpu', requested: 1250, used: 1250, capacity: 2000 },
  ]);
  usage.remove(footprint);
  expect(usage.shortages(footprint, allocatable)).toEqual([]);
});

test.for([
  [{ hostIP: '127.0.0.1' }, true],
  [{ hostIP: '0.0.0.0' }, true],
  [{}, true],
  [{ hostIP: '127.0.0.2' }, false],
  [{ protocol: 'UDP' }, false],
  [{ hostPort: 81 }, false],
] as const)('beside 127.0.0.1:80, the host port %j conflicts: %s', ([port, conflicts]) => {
  const usage = new NodeUsage();
  usage.add(listening({ hostIP: '127.0.0.1' }));
  expect(usage.hasPortConflict(listening(port))).toBe(conflicts);
});
