// What the two servers serve.
import type { CustomResourceDefinition } from '../../src/api/generated/apiextensions-v1.ts';
import { apiRootOf, splitApiVersion, type UntypedObject } from '../../src/api/kind.ts';
import { until } from '../lib/until.ts';
import type { Comparison } from './comparison.ts';

interface Listed {
  name: string;
  kind: string;
  namespaced: boolean;
  verbs: string[];
}

export interface Served extends Listed {
  readonly isCustom: boolean;
  readonly hasStatus: boolean;
}

const listedIn = (body: unknown): Listed[] => (body as { resources?: Listed[] }).resources ?? [];

export const catalogKey = ({ apiVersion, kind }: { apiVersion: string; kind: string }): string =>
  `${apiVersion} ${kind}`;

export async function builtInVersions({ real }: Comparison): Promise<string[]> {
  const { groups } = (await real.must('GET', '/apis')).json as { groups: { versions: { groupVersion: string }[] }[] };
  return ['v1', ...groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion))];
}

export async function compareDiscovery(comparison: Comparison, apiVersion: string): Promise<void> {
  const replies = await comparison.send('GET', apiRootOf(apiVersion));
  for (const { name } of listedIn(replies[0].json)) {
    comparison.judge('discovery', `${apiVersion} ${name}`, replies, (body) => {
      const resource = listedIn(body).find((other) => other.name === name);
      return { ...resource, verbs: resource?.verbs.toSorted() };
    });
  }
}

/** Creates the definition on both servers, and returns the API versions that it serves. */
async function install(comparison: Comparison, definition: CustomResourceDefinition): Promise<string[]> {
  const { group, names, versions } = definition.spec;
  const created = await comparison.send('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', definition);
  if (created[0].status !== 201) return [];
  const apiVersions = versions.filter(({ served }) => served).map(({ name }) => `${group}/${name}`);
  for (const root of apiVersions.map(apiRootOf)) {
    await until(
      `${root}/${names.plural} to be served`,
      async () => {
        const listed = listedIn((await comparison.real.must('GET', root)).json).some(({ kind }) => kind === names.kind);
        const lists = await comparison.send('GET', `${root}/${names.plural}`);
        return listed && lists.every(({ status }, side) => status === 200 || created[side]?.status !== 201);
      },
      { everyMs: 50 },
    );
  }
  return apiVersions;
}

/** The built-in kinds, and the custom kinds that the corpus both defines and uses, by `catalogKey`. */
export async function prepareCatalog(
  comparison: Comparison,
  builtIn: readonly string[],
  corpus: readonly UntypedObject[],
): Promise<Map<string, Served>> {
  const used = new Set(corpus.map(({ apiVersion, kind }) => `${splitApiVersion(apiVersion).group} ${kind}`));
  const definitions = corpus
    .filter((object) => catalogKey(object) === 'apiextensions.k8s.io/v1 CustomResourceDefinition')
    .map((object) => object as unknown as CustomResourceDefinition)
    .filter(({ spec }) => used.has(`${spec.group} ${spec.names.kind}`) && !spec.conversion?.webhook);
  const custom = await Promise.all(definitions.map((definition) => install(comparison, definition)));

  const catalog = new Map<string, Served>();
  for (const apiVersion of new Set([...builtIn, ...custom.flat()])) {
    const listed = listedIn((await comparison.real.must('GET', apiRootOf(apiVersion))).json);
    for (const resource of listed.filter(({ name }) => !name.includes('/'))) {
      catalog.set(catalogKey({ apiVersion, kind: resource.kind }), {
        ...resource,
        isCustom: !builtIn.includes(apiVersion),
        hasStatus: listed.some(({ name }) => name === `${resource.name}/status`),
      });
    }
  }
  return catalog;
}
