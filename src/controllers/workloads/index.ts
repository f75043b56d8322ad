import type { ControllerTable } from '../built-in.ts';
import { runCronJobs } from './cron-job/controller.ts';
import { runDaemonSets } from './daemon-set/controller.ts';
import { runDeployments } from './deployment/controller.ts';
import { runJobs } from './job/controller.ts';
import { runTimeToLive } from './job/time-to-live.ts';
import { runReplicaSets, runReplicationControllers } from './replica-set.ts';
import { runStatefulSets } from './stateful-set/controller.ts';

export const workloadControllers: ControllerTable = {
  'deployment-controller': runDeployments,
  'replicaset-controller': runReplicaSets,
  'replicationcontroller-controller': runReplicationControllers,
  'statefulset-controller': runStatefulSets,
  'daemonset-controller': runDaemonSets,
  'job-controller': runJobs,
  'ttl-after-finished-controller': runTimeToLive,
  'cronjob-controller': runCronJobs,
};
