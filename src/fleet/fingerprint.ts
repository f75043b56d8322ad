import { messageOf } from '../base/errors.ts';
import { readFileIfPresent } from '../base/files.ts';
import type { ClusterConfig } from './source.ts';

/** Changes when the cluster needs a new client. Of a kubeconfig with several contexts, only its own one counts. */
export async function fingerprintOf(config: ClusterConfig): Promise<string> {
  const { client, kubeconfig, origin: _, ...options } = config;
  if (client || options.kubeconfigText !== undefined || !(kubeconfig || options.context))
    return JSON.stringify(options);
  try {
    const { chooseContext } = await import('../client/kubeconfig-loading.ts');
    const { cluster, user, namespace } = await chooseContext(config, options.context);
    // A client reads its own credentials again, but not this.
    const authorityFile = options.inlineOnly ? undefined : cluster['certificate-authority'];
    const authority = authorityFile && (await readFileIfPresent(authorityFile));
    return JSON.stringify([options, cluster, user, namespace, authority]);
  } catch (error) {
    // Connecting fails in the same way, and reports it.
    return messageOf(error);
  }
}
