import { ConfigMap, Namespace } from '../../api/generated/core-v1.ts';
import type { ObjectName } from '../../api/kind.ts';
import { equal } from '../../base/json.ts';
import type { ControllerContext } from '../../reconcile/context.ts';
import { Controller } from '../../reconcile/controller.ts';
import type { ControllerSetup } from '../built-in.ts';
import { unlessNamespaceClosed } from '../writes.ts';

const mapName = 'kube-root-ca.crt';
const descriptionKey = 'kubernetes.io/description';
const description = 'The certificate authority with which pods verify the API server at kubernetes.default.svc.';

/** Keeps the cluster's certificate authority in a ConfigMap in every namespace, for pods to mount. */
export function runRootCaPublisher(context: ControllerContext, { authority }: ControllerSetup): void {
  const { client, informers } = context;
  const data = { 'ca.crt': authority.certificate };

  async function reconcile({ name: namespace }: ObjectName): Promise<void> {
    if (informers.of(Namespace).get(namespace)?.status.phase !== 'Active') return;
    const found = informers.of(ConfigMap).get({ namespace, name: mapName });
    if (equal(found?.data, data) && found?.metadata.annotations?.[descriptionKey]) return;
    const annotations = { ...found?.metadata.annotations, [descriptionKey]: description };
    const wanted = ConfigMap.of({ metadata: { ...found?.metadata, namespace, name: mapName, annotations }, data });
    await (found ? client.update(wanted) : client.create(wanted).catch(unlessNamespaceClosed));
  }

  new Controller(context, { name: 'root-ca-certificate-publisher', reconcile, workers: 16 })
    .for(Namespace)
    .watches(ConfigMap, ({ metadata }) => (metadata.name === mapName ? [{ name: metadata.namespace ?? '' }] : []));
}
