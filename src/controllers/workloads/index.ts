import type { ControllerTable } from '../built-in.ts';
import { runDeployments } from './deployment/controller.ts';
import { runReplicaSets, runReplicationControllers } from './replica-set.ts';

export const workloadControllers: ControllerTable = {
  'deployment-controller': runDeployments,
  'replicaset-controller': runReplicaSets,
  'replicationcontroller-controller': runReplicationControllers,
};
