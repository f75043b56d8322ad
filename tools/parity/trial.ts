// The requests that one manifest leads to. All but its one apply are dry runs, so they do not disturb each other.
import { apiRootOf, type UntypedObject } from '../../src/api/kind.ts';
import { valueAt } from '../../src/base/json.ts';
import type { RawClient, RawReply } from '../lib/raw-client.ts';
import { tableView } from './answers.ts';
import type { Served } from './catalog.ts';
import type { Comparison, Part } from './comparison.ts';
import { asJsonPatch, describe, type Manner, mutated, type Mutation, mutationsOf, sample } from './mutations.ts';

export interface TrialOptions {
  readonly namespace: string;
  readonly parts: readonly Part[];
  /** Makes every mutation, not a few. */
  readonly exhaustive: boolean;
  readonly random: () => number;
}

const dryRun = 'dryRun=All&fieldValidation=Strict';
const applyType = 'application/apply-patch+yaml';

/** Stored for real, these would call out to services or change the answers to other manifests. */
function hasSideEffects(object: UntypedObject): boolean {
  return (
    /Webhook|APIService|PolicyBinding|CustomResourceDefinition|FlowSchema/.test(object.kind) ||
    /is-default-class|"globalDefault":true|"nodePort":\d|"clusterIP":"\d/.test(JSON.stringify(object))
  );
}

export class Trial {
  readonly #comparison: Comparison;
  readonly #served: Served;
  readonly #options: TrialOptions;
  readonly #object: UntypedObject;
  readonly #collection: string;
  readonly #path: string;

  constructor(comparison: Comparison, manifest: UntypedObject, served: Served, options: TrialOptions) {
    const { namespace: _, resourceVersion: _version, uid: _uid, ...metadata } = manifest.metadata ?? {};
    const text = JSON.stringify({ ...manifest, metadata }).replaceAll('"$NAMESPACE"', `"${options.namespace}"`);
    const scope = served.namespaced ? `/namespaces/${options.namespace}` : '';
    this.#comparison = comparison;
    this.#served = served;
    this.#options = options;
    this.#object = JSON.parse(text) as UntypedObject;
    this.#collection = `${apiRootOf(manifest.apiVersion)}${scope}/${served.name}`;
    this.#path = `${this.#collection}/${encodeURIComponent(metadata.name ?? '')}`;
  }

  async run(): Promise<void> {
    const [object, { parts }] = [this.#object, this.#options];
    await this.#prepareNamespace();
    const created = await this.#comparison.send('POST', `${this.#collection}?${dryRun}`, object, this.#headers());
    if (parts.includes('create')) this.#comparison.judge('create', this.#label('as it is'), created);
    if (created[0].status >= 300) return;
    await this.#createInvalid();
    if (hasSideEffects(object) || !this.#served.verbs.includes('patch')) return;

    await this.#check('verbs', 'PUT before it exists', 'PUT', `${this.#path}?${dryRun}`, object);
    const applied = await this.#comparison.send(
      'PATCH',
      `${this.#path}?fieldManager=first`,
      object,
      this.#headers(applyType),
    );
    if (parts.includes('update')) this.#comparison.judge('update', this.#label('first apply'), applied);
    if (applied.some(({ status }) => status >= 300)) return;
    if (parts.includes('table')) {
      const accept = 'application/json;as=Table;v=v1;g=meta.k8s.io';
      const tables = await this.#comparison.send('GET', this.#path, undefined, { accept });
      this.#comparison.judge('table', this.#label('as a table'), tables, tableView);
    }
    await this.#update();
    await this.#otherVerbs();
    if (this.#served.hasStatus) await this.#updateStatus();
  }

  async #prepareNamespace(): Promise<void> {
    const { namespace } = this.#options;
    if (this.#served.namespaced)
      await this.#comparison.send('POST', '/api/v1/namespaces', { metadata: { name: namespace } });
    if (this.#object.kind !== 'Pod') return;
    for (const name of new Set(['default', valueAt(this.#object, ['spec', 'serviceAccountName']) ?? 'default']))
      await this.#comparison.send('POST', `/api/v1/namespaces/${namespace}/serviceaccounts`, { metadata: { name } });
  }

  async #createInvalid(): Promise<void> {
    const rounds = Math.min(12, 2 + Math.round(JSON.stringify(this.#object).length / 400));
    const bareFinalizer = { path: ['metadata', 'finalizers'], value: ['bare'] };
    for (const mutation of [...this.#mutations('rough', rounds), bareFinalizer])
      await this.#check(
        'invalid',
        describe(mutation),
        'POST',
        `${this.#collection}?${dryRun}`,
        mutated(this.#object, mutation),
      );
  }

  async #update(): Promise<void> {
    const merge = `application/${this.#served.isCustom ? 'merge' : 'strategic-merge'}-patch+json`;
    const ways = [
      ['apply as the owner', 'first', applyType],
      ['apply as another manager', 'second', applyType],
      ['merge', 'second', merge],
    ] as const;
    for (const [way, manager, type] of ways) {
      for (const mutation of this.#mutations('gentle', 1)) {
        const url = `${this.#path}?${dryRun}&fieldManager=${manager}`;
        await this.#check(
          'update',
          `${way}, ${describe(mutation)}`,
          'PATCH',
          url,
          mutated(this.#object, mutation),
          type,
        );
      }
    }
  }

  async #otherVerbs(): Promise<void> {
    const url = `${this.#path}?${dryRun}`;
    for (const mutation of this.#mutations('gentle', 1)) {
      const how = describe(mutation);
      await this.#check(
        'verbs',
        `JSON patch, ${how}`,
        'PATCH',
        url,
        asJsonPatch(mutation),
        'application/json-patch+json',
      );
      await this.#check('verbs', `PUT without a version, ${how}`, 'PUT', url, mutated(this.#object, mutation));
    }
    await this.#putWithLabel('verbs', '');
    for (const policy of sample(['Background', 'Foreground', 'Orphan'], 1, this.#options.random))
      await this.#check('verbs', `DELETE ${policy}`, 'DELETE', `${this.#path}?dryRun=All&propagationPolicy=${policy}`);
  }

  async #updateStatus(): Promise<void> {
    await this.#putWithLabel('status', '/status');
    const { status } = this.#object;
    if (!status) return;
    const whole = { path: ['status'], value: status };
    for (const mutation of [whole, ...this.#some(mutationsOf(status, 'rough', ['status']), 4)]) {
      const patch = { status: mutated(this.#object, mutation).status };
      await this.#check(
        'status',
        describe(mutation),
        'PATCH',
        `${this.#path}/status?${dryRun}`,
        patch,
        'application/merge-patch+json',
      );
    }
  }

  /** Each server gets its own object back, with its own version and uid. */
  async #putWithLabel(part: Part, subresource: string): Promise<void> {
    if (!this.#options.parts.includes(part)) return;
    const put = async (client: RawClient): Promise<RawReply> => {
      const live = (await client.must('GET', this.#path)).json as UntypedObject;
      live.metadata.labels = { ...live.metadata.labels, edited: 'yes' };
      return client.send('PUT', `${this.#path}${subresource}?${dryRun}`, live, this.#headers());
    };
    const replies = await Promise.all([put(this.#comparison.real), put(this.#comparison.ours)]);
    this.#comparison.judge(part, this.#label('PUT with a new label'), replies);
  }

  #mutations(manner: Manner, count: number): Mutation[] {
    const fixed =
      manner === 'gentle'
        ? /^(apiVersion|kind|metadata(\.name)?|status(\..*)?)$/
        : /^(apiVersion|kind|metadata|status(\..*)?)$/;
    return this.#some(
      mutationsOf(this.#object, manner).filter(({ path }) => !fixed.test(path.join('.'))),
      count,
    );
  }

  #some(mutations: Mutation[], count: number): Mutation[] {
    return this.#options.exhaustive ? mutations : sample(mutations, count, this.#options.random);
  }

  async #check(part: Part, what: string, method: string, url: string, body?: unknown, type?: string): Promise<void> {
    if (!this.#options.parts.includes(part)) return;
    this.#comparison.judge(
      part,
      this.#label(what),
      await this.#comparison.send(method, url, body, this.#headers(type)),
    );
  }

  #headers(type = 'application/json'): Record<string, string> {
    // These kinds echo their caller, so both servers are called as the same user.
    const echoes = /^Self|SigningRequest/.test(this.#object.kind);
    return {
      'content-type': type,
      ...(echoes && { 'impersonate-user': 'checker', 'impersonate-group': 'system:masters' }),
    };
  }

  #label(what: string): string {
    return `${this.#object.kind}/${this.#object.metadata.name ?? ''}, ${what}`;
  }
}
