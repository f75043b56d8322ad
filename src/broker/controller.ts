import { Service } from '../api/generated/core-v1.ts';
import type { Model } from './model.ts';
import { checkedName, labels, type ResourceTags } from './names.ts';
import { planSingle } from './single.ts';
import type { StorageAttributes } from './storage.ts';

export interface BootstrapParams {
  readonly name: string;
  readonly image: string;
  /** In MiB. It is mounted at /var/lib/juju. */
  readonly storageSize: number;
  readonly storageAttributes?: StorageAttributes;
  /** If given, the controller is ready only once it listens there. Otherwise its Service has port 17070. */
  readonly port?: number;
  readonly resourceTags?: ResourceTags;
}

export interface BootstrapResult {
  readonly namespace: string;
  /** The Service's address inside the cluster. */
  readonly address: string;
  readonly port: number;
}

const objectName = 'controller';
const apiPort = 17070;

export function controllerModelOf(name: string): string {
  return checkedName('model', `controller-${checkedName('controller', name)}`);
}

export async function bootstrap(model: Model, params: BootstrapParams): Promise<BootstrapResult> {
  const { name, image, storageSize: size, storageAttributes: attributes, port = apiPort, resourceTags } = params;
  const owner = { [labels.controller]: name };
  const container = {
    name: objectName,
    image,
    ports: [{ name: 'api', containerPort: port }],
    readinessProbe: params.port ? { tcpSocket: { port }, periodSeconds: 1 } : undefined,
    volumeMounts: [{ name: 'storage', mountPath: '/var/lib/juju' }],
  };
  const objects = await planSingle(model, {
    name: objectName,
    labels: resourceTags,
    pod: { containers: [container] },
    storage: { name: 'storage', storageName: 'controller', application: name, size, attributes, resourceTags, owner },
  });
  const service = Service.of({
    metadata: { name: objectName, labels: { ...resourceTags, ...owner } },
    spec: { selector: owner, ports: [{ name: 'api', port }] },
  });
  await model.ensureNamespace();
  await model.ensureAll([...objects, service]);
  await model.untilReady(objects);
  const { spec } = await model.client.get(Service, objectName, { signal: model.signal });
  return { namespace: model.name, address: spec.clusterIP ?? '', port };
}
