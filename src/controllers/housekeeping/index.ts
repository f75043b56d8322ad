import type { ControllerTable } from '../built-in.ts';
import { runRootCaPublisher } from './root-ca.ts';
import { runServiceAccounts } from './service-accounts.ts';

export const housekeepingControllers: ControllerTable = {
  'serviceaccount-controller': runServiceAccounts,
  'root-ca-certificate-publisher-controller': runRootCaPublisher,
};
