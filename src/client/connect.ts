import { PinnaceError } from '../base/errors.ts';
import { Client } from './client.ts';
import { HttpTransport } from './http-transport.ts';
import { kubeconfigPaths, readKubeconfigFile } from './kubeconfig.ts';

export interface ConnectOptions {
  /** A file's path. */
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly namespace?: string;
}

/** A client for the cluster that a kubeconfig names, with its credentials inline. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  const path = options.kubeconfig ?? kubeconfigPaths()[0] ?? '';
  const config = await readKubeconfigFile(path);
  const contextName = options.context ?? config['current-context'];
  const context = config.contexts?.find(({ name }) => name === contextName)?.context;
  const cluster = config.clusters?.find(({ name }) => name === context?.cluster)?.cluster;
  if (!context || !cluster)
    throw new PinnaceError(`the kubeconfig ${path} has no context "${contextName}" with a cluster.`);
  const user = config.users?.find(({ name }) => name === context.user)?.user ?? {};
  const pem = (data: string | undefined): Buffer | undefined => (data ? Buffer.from(data, 'base64') : undefined);
  const tls = {
    ca: pem(cluster['certificate-authority-data']),
    cert: pem(user['client-certificate-data']),
    key: pem(user['client-key-data']),
  };
  return new Client(new HttpTransport({ server: cluster.server, token: user.token, tls }), {
    namespace: options.namespace ?? context.namespace,
  });
}
