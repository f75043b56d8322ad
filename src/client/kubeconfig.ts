import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { messageOf, PinnaceError } from '../base/errors.ts';
import { isList, isObject } from '../base/json.ts';

export interface KubeconfigCluster {
  server: string;
  'certificate-authority-data'?: string;
}

export interface KubeconfigUser {
  token?: string;
  'client-certificate-data'?: string;
  'client-key-data'?: string;
}

export interface Kubeconfig {
  apiVersion?: string;
  kind?: string;
  'current-context'?: string;
  clusters?: { name: string; cluster: KubeconfigCluster }[];
  contexts?: { name: string; context: { cluster: string; user?: string; namespace?: string } }[];
  users?: { name: string; user: KubeconfigUser }[];
}

/** Where kubectl looks. */
export function kubeconfigPaths(): string[] {
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  return listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
}

export async function readKubeconfigFile(path: string): Promise<Kubeconfig> {
  try {
    const { parseYaml } = await import('../api/yaml.ts');
    const config = parseYaml(new TextDecoder().decode(await readFile(path))) ?? {};
    if (!isObject(config)) throw new Error('it is not a mapping');
    for (const section of ['clusters', 'contexts', 'users']) {
      const entries = config[section] ?? [];
      if (!isList(entries) || !entries.every(isObject)) throw new Error(`"${section}" must be a list of entries`);
    }
    return config;
  } catch (error) {
    // A parser's further lines quote the file, which holds keys.
    throw new PinnaceError(`cannot read the kubeconfig ${path}: ${messageOf(error).split('\n')[0]}`);
  }
}
