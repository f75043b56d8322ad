// Runs a pod for each Preview, and deletes the Preview when its hours are over.
import { type Client, Pod } from 'pinnace/client';
import { Controller, controllerReference, Manager, type Outcome, type ReconcileRequest } from 'pinnace/reconcile';
import { Preview } from './preview.ts';

export function previewOperator(connection: Client): Manager {
  const manager = new Manager(connection, { name: 'preview-operator', log: 'warn' });
  const { client, clock, informers } = manager;

  async function reconcile(request: ReconcileRequest): Promise<Outcome> {
    const preview = await informers.read(Preview, request);
    if (!preview) return undefined;
    const { name, namespace, creationTimestamp } = preview.metadata;
    const leftMs = Date.parse(creationTimestamp) + preview.spec.hours * 3_600_000 - clock.now();
    if (leftMs <= 0) return client.delete(preview);

    const metadata = { name, namespace, ownerReferences: [controllerReference(preview)] };
    const containers = [{ name: 'main', image: preview.spec.image }];
    const pod = await client.apply(Pod.of({ metadata, spec: { containers } }));
    await client.updateStatus({ ...preview, status: { phase: pod.status.phase } });
    return { requeueAfterMs: leftMs };
  }

  new Controller(manager, { name: 'preview', reconcile }).for(Preview).owns(Pod);
  return manager;
}
