import type { ControllerTable } from '../built-in.ts';
import { runGarbageCollector } from './garbage/collector.ts';
import { runNamespaces } from './namespaces.ts';
import { runRoleAggregation } from './role-aggregation.ts';
import { runRootCaPublisher } from './root-ca.ts';
import { runServiceAccounts } from './service-accounts.ts';
import { runCsrApprover, runCsrCleaner, runCsrSigner } from './signing-requests.ts';
import { runTokenSecrets } from './token-secrets.ts';

export const housekeepingControllers: ControllerTable = {
  'serviceaccount-controller': runServiceAccounts,
  'serviceaccount-token-controller': runTokenSecrets,
  'root-ca-certificate-publisher-controller': runRootCaPublisher,
  'garbage-collector-controller': runGarbageCollector,
  'namespace-controller': runNamespaces,
  'clusterrole-aggregation-controller': runRoleAggregation,
  'certificatesigningrequest-approving-controller': runCsrApprover,
  'certificatesigningrequest-signing-controller': runCsrSigner,
  'certificatesigningrequest-cleaner-controller': runCsrCleaner,
};
