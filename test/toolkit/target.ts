import { randomUUID } from 'node:crypto';
import { test } from 'vitest';
import { type Client, connect, Namespace, ServiceAccount } from '../../src/client/index.ts';

/** A running cluster with no controllers. It is asked for once the tests have begun. */
export type Target = () => { readonly kubeconfigPath: string };

/** A `test` whose cases each get a client over HTTP, in a namespace of their own. */
export function targetTest(target: Target) {
  return test.extend<{ client: Client }>({
    client: async ({}, use) => {
      const namespace = `toolkit-${randomUUID()}`;
      using client = await connect({ kubeconfig: target().kubeconfigPath, namespace });
      await client.create(Namespace.of({ metadata: { name: namespace } }));
      await client.create(ServiceAccount.of({ metadata: { name: 'default' } }));
      await use(client);
    },
  });
}
