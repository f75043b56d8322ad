import { ignoring } from '../../api/errors.ts';
import { Namespace, ServiceAccount } from '../../api/generated/core-v1.ts';
import type { ObjectName } from '../../api/kind.ts';
import type { ControllerContext } from '../../reconcile/context.ts';
import { Controller } from '../../reconcile/controller.ts';
import { unlessNamespaceClosed } from '../writes.ts';

/** Keeps the ServiceAccount `default` in every namespace. */
export function runServiceAccounts(context: ControllerContext): void {
  const { client, informers } = context;

  async function reconcile({ name }: ObjectName): Promise<void> {
    const metadata = { namespace: name, name: 'default' };
    if (informers.of(Namespace).get(name)?.status.phase !== 'Active') return;
    if (informers.of(ServiceAccount).get(metadata)) return;
    await client.create(ServiceAccount.of({ metadata })).catch(ignoring('AlreadyExists')).catch(unlessNamespaceClosed);
  }

  new Controller(context, { name: 'serviceaccount', reconcile, workers: 16 }).for(Namespace).watches(
    ServiceAccount,
    ({ metadata }) => [{ name: metadata.namespace ?? '' }],
    ({ type }) => type === 'deleted',
  );
}
