import type { Extension } from '../../extension.ts';
import { componentStatus } from './core/component-status.ts';
import { configMap } from './core/config-map.ts';
import { event, newerEvent } from './core/event.ts';
import { namespace } from './core/namespace.ts';
import { node } from './core/node.ts';
import { secret } from './core/secret.ts';
import { serviceAccount } from './core/service-account.ts';
import { repairAddresses } from './services/cluster-ips.ts';
import { service } from './services/service.ts';

export const clusterKinds: Extension = {
  kinds: [namespace, configMap, secret, serviceAccount, node, event, newerEvent, componentStatus, service],
  start: repairAddresses,
};
