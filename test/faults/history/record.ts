// Clients that read, write and watch a few ConfigMaps through any of the servers, and note all that they see.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { seededRandom } from '../../../src/base/random.ts';
import { RawClient } from '../../../tools/lib/raw-client.ts';
import { until } from '../../../tools/lib/until.ts';
import { configMaps } from '../server-process.ts';
import type { History, Operation, Outcome, Request, Version, WatchRun } from './model.ts';

const [clientCount, watcherCount, keyCount] = [8, 3, 5];
const retryMs = 50;

const versionOf = ({ metadata, data }): Version => ({
  key: metadata.name,
  value: data.value,
  revision: Number(metadata.resourceVersion),
});

function httpFormOf(request: Request): [method: string, path: string, body?: object] {
  if (request.is === 'list') return ['GET', configMaps];
  const path = `${configMaps}/${request.key}`;
  if (request.is === 'get') return ['GET', path];
  const resourceVersion = 'expected' in request ? String(request.expected) : undefined;
  if (request.is === 'delete') return ['DELETE', path, { preconditions: { resourceVersion } }];
  const body = { metadata: { name: request.key, resourceVersion }, data: { value: request.value } };
  return request.is === 'create' ? ['POST', configMaps, body] : ['PUT', path, body];
}

function outcomeOf(request: Request, { status, json }): Outcome {
  if (status === 404 || status === 409) return { is: status === 404 ? 'absent' : 'conflict' };
  if (status >= 300) return { is: 'unknown' };
  if (request.is === 'delete') return { is: 'deleted' };
  if (request.is !== 'list') return { is: 'version', version: versionOf(json) };
  return { is: 'listed', revision: Number(json.metadata.resourceVersion), versions: json.items.map(versionOf) };
}

export class Recorder {
  readonly history: History = { operations: [], watches: [] };
  answered = 0;
  resumes = 0;
  readonly #kubeconfigs: readonly string[];
  readonly #connections = new Map<string, RawClient>();
  readonly #currentRuns: WatchRun[] = [];
  readonly #clients: Promise<void>[];
  #state: 'running' | 'draining' | 'stopped' = 'running';

  constructor(kubeconfigs: readonly string[], seed: number) {
    this.#kubeconfigs = kubeconfigs;
    this.#clients = Array.from({ length: clientCount }, (_, id) =>
      this.#work(id, seededRandom(`${seed} client ${id}`)),
    );
    for (let id = 0; id < watcherCount; id++) void this.#watch(id, seededRandom(`${seed} watcher ${id}`));
  }

  /** Waits until that many more operations have had a definite answer. */
  async progress(count: number) {
    const goal = this.answered + count;
    await until(`${count} more answers`, () => this.answered >= goal, { everyMs: 20, seconds: 120 });
  }

  /** With the servers well again. It ends with a list, which shows the fate of the writes that got no answer. */
  async finish({ awaitWatchers = true } = {}) {
    this.#state = 'draining';
    await Promise.all(this.#clients);
    const { revision } = await until('a last list', async () => {
      const outcome = await this.#perform({ is: 'list' }, this.#kubeconfigs[0]);
      return outcome.is === 'listed' && outcome;
    });
    const haveAll = () => this.#currentRuns.every(({ upTo }) => upTo >= revision);
    if (awaitWatchers) await until('the watchers to have every change', haveAll);
    this.stop();
    return this.history;
  }

  stop() {
    this.#state = 'stopped';
    for (const connection of this.#connections.values()) connection.close();
  }

  #anyServer(random: () => number) {
    return this.#kubeconfigs[Math.floor(random() * this.#kubeconfigs.length)];
  }

  #connectionTo(server: string) {
    if (!this.#connections.has(server) && this.#state !== 'stopped')
      this.#connections.set(server, new RawClient(server));
    return this.#connections.get(server);
  }

  async #drop(server: string, connection: RawClient) {
    if (this.#connections.get(server) === connection) this.#connections.delete(server);
    connection.close();
    await sleep(retryMs);
  }

  async #perform(request: Request, server: string): Promise<Outcome> {
    const [connection, began] = [this.#connectionTo(server), performance.now()];
    const outcome = await connection
      .send(...httpFormOf(request))
      .then((reply) => outcomeOf(request, reply))
      .catch(async (): Promise<Outcome> => (await this.#drop(server, connection), { is: 'unknown' }));
    this.history.operations.push({ request, outcome, began, ended: performance.now() } satisfies Operation);
    if (outcome.is !== 'unknown') this.answered++;
    return outcome;
  }

  /** Half of the clients keep to one server, so that a server that hangs does not hold them all. */
  async #work(id: number, random: () => number) {
    const known = new Map<string, number>();
    const home = id % 2 === 0 ? this.#kubeconfigs[(id / 2) % this.#kubeconfigs.length] : undefined;
    for (let step = 0; this.#state === 'running'; step++) {
      const [key, value, dice] = [`k${Math.floor(random() * keyCount)}`, `${id}.${step}`, random()];
      const expected = known.get(key);
      let request: Request = { is: 'create', key, value };
      if (dice < 0.4) request = dice < 0.15 ? { is: 'list' } : { is: 'get', key };
      else if (expected)
        request = dice < 0.55 ? { is: 'delete', key, expected } : { is: 'update', key, value, expected };

      const outcome = await this.#perform(request, home ?? this.#anyServer(random));
      if (outcome.is === 'version') known.set(key, outcome.version.revision);
      if (outcome.is === 'listed') for (const version of outcome.versions) known.set(version.key, version.revision);
      if (outcome.is === 'absent' || outcome.is === 'deleted') known.delete(key);
    }
  }

  /** Breaks off after a few events, and resumes on any server. It lists again only after 410. */
  async #watch(id: number, random: () => number) {
    let run: WatchRun | undefined;
    while (this.#state !== 'stopped') {
      const server = this.#anyServer(random);
      if (run) {
        this.resumes++;
        if (!(await this.#follow(run, server, 1 + random() * 60))) run = undefined;
        continue;
      }
      const outcome = await this.#perform({ is: 'list' }, server);
      if (outcome.is !== 'listed') continue;
      run = { from: outcome.revision, upTo: outcome.revision, listed: outcome.versions, events: [] };
      this.history.watches.push((this.#currentRuns[id] = run));
    }
  }

  /** False if the run cannot be resumed. */
  async #follow(run: WatchRun, server: string, eventLimit: number) {
    const connection = this.#connectionTo(server);
    try {
      const stream = connection.open(
        'GET',
        `${configMaps}?watch=1&allowWatchBookmarks=1&timeoutSeconds=1&resourceVersion=${run.upTo}`,
      );
      const lines = createInterface(stream);
      stream.on('error', () => {}).on('close', () => lines.close());
      for await (const line of lines) {
        const { type, object } = JSON.parse(line);
        if (type === 'ERROR' && object.code === 410) return false;
        if (!type || type === 'ERROR') break;
        if (type !== 'BOOKMARK') run.events.push({ type, ...versionOf(object) });
        run.upTo = Number(object.metadata.resourceVersion);
        if (--eventLimit <= 0) break;
      }
      stream.close();
    } catch {
      await this.#drop(server, connection);
    }
    return true;
  }
}
