// A process that is one node of a cluster whose servers run elsewhere.
import { setMaxListeners } from 'node:events';
import { existsSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { hasReason } from '../../api/errors.ts';
import { Lease } from '../../api/generated/coordination-v1.ts';
import type { Labels } from '../../api/selectors.ts';
import { realClock } from '../../base/clock.ts';
import { type Environment, onAbort } from '../../base/environment.ts';
import { PinnaceError } from '../../base/errors.ts';
import { equal } from '../../base/json.ts';
import type { Log } from '../../base/log.ts';
import { PendingWork } from '../../base/pending-work.ts';
import { Client } from '../../client/client.ts';
import { isLoopback } from '../../client/http/proxy.ts';
import type { DriverFactory } from '../../node/driver.ts';
import { stopLeftovers } from '../../node/drivers/runc/leftovers.ts';
import type { JoinNetwork } from '../../node/node-context.ts';
import { startNode } from '../../node/node.ts';
import { ownContext, OwnFeed } from '../../node/own-feed.ts';
import { type ControllerContext, createControllerContext } from '../../reconcile/context.ts';
import { DataDirectory } from '../data-directory.ts';
import { keepRenewed } from '../renewal.ts';
import { Teardown } from '../teardown.ts';
import { type HostAddress, hostAddress, loopback } from './address.ts';
import { parseServerUrls } from './first-contact.ts';
import { connectJoinedNode } from './host-network.ts';
import { startJoinedPool } from './joined-pool.ts';
import { certify, enrolWith, type Membership, readMembership, saveMembership } from './membership.ts';
import { openNodePort } from './node-port.ts';
import { defaultNodePort, paths, serverLeases } from './protocol.ts';
import { Servers } from './servers.ts';
import { digestOf, parseToken } from './tokens.ts';

export interface JoinOptions {
  readonly dataDir: string;
  /** With commas between. Like the token, they are needed only the first time. */
  readonly urls?: string;
  readonly token?: string;
  readonly nodeName?: string;
  readonly labels?: Labels;
  readonly listen?: string;
  readonly port?: number;
  readonly driver: DriverFactory;
  readonly image?: readonly string[];
  /** False to run no machine pool. */
  readonly machines?: boolean;
  readonly log: Log;
  readonly signal?: AbortSignal;
}

export interface JoinedNode {
  readonly name: string;
  readonly clusterName: string;
  /** Resolves after `stop` or the signal. Rejects if the node stopped because the cluster no longer knows it. */
  readonly stopped: Promise<void>;
  stop(): Promise<void>;
}

/** The node's standing with its cluster, which changes while it runs. */
interface Standing {
  membership: Membership;
  readonly servers: Servers;
}

/** Resolves when the node takes pods. */
export async function joinCluster(options: JoinOptions): Promise<JoinedNode> {
  const [stopping, teardown] = [new AbortController(), new Teardown(options.log)];
  setMaxListeners(0, stopping.signal);
  const environment = { clock: realClock, pending: new PendingWork(), log: options.log, signal: stopping.signal };
  const stop = (): Promise<void> => (stopping.abort(), teardown.run());
  teardown.add(onAbort(options.signal, () => stopping.abort()));
  try {
    const directory = new DataDirectory(options.dataDir);
    if (existsSync(directory.credentials))
      throw new PinnaceError(`${directory.path} holds a cluster of its own. Give another --name or --data-dir.`);
    const stored = await readMembership(directory);
    const urls = [...new Set([...(options.urls ? parseServerUrls(options.urls) : []), ...(stored?.urls ?? [])])];
    checkFlags(options, urls, stored);
    const address = hostAddress(options.listen ?? loopback);
    teardown.add(directory.open());
    const standing = await stand(options, environment, directory, stored && { ...stored, urls }, urls);
    environment.signal.throwIfAborted();
    await runNode(options, { environment, directory, teardown, address }, standing);
    const { name, clusterName } = standing.membership;
    const stopped = standing.servers.keepInTouch().catch(() => Promise.reject(unknownNode(name)));
    return { name, clusterName, stop, stopped: stopped.finally(stop) };
  } catch (error) {
    await stop();
    throw error;
  }
}

function checkFlags({ token, nodeName, listen, dataDir }: JoinOptions, urls: string[], stored?: Membership): void {
  const [first] = urls;
  if (!first || !(token || stored))
    throw new PinnaceError('give a server\'s URL and --token, as "pinnace token create" prints them there.');
  const leave = 'Give another --name or --data-dir, or remove that one with "pinnace delete".';
  const digest = token && parseToken(token).authorityDigest;
  if (stored && digest && digest !== digestOf(stored.authority))
    throw new PinnaceError(`${dataDir} holds a node of another cluster. ${leave}`);
  if (stored && nodeName && nodeName !== stored.name)
    throw new PinnaceError(`${dataDir} holds the node "${stored.name}". ${leave}`);
  if (listen === undefined && !isLoopback(new URL(first)))
    throw new PinnaceError(
      'the cluster must be able to reach this node, and nothing listens beyond loopback unasked. Add --listen ADDRESS, with an IPv4 address of this host.',
    );
}

function unknownNode(name: string): PinnaceError {
  return new PinnaceError(
    `the cluster no longer knows the node "${name}": it was deleted, or its certificate has expired. Join again with a new token.`,
  );
}

/** Waits for a server. The token is used only if the cluster does not know the node, so one command line lasts. */
async function stand(
  { token, nodeName }: JoinOptions,
  environment: Environment,
  directory: DataDirectory,
  stored: Membership | undefined,
  urls: readonly string[],
): Promise<Standing> {
  const name = stored?.name ?? nodeName ?? hostname().toLowerCase();
  const enrol = async (): Promise<Membership> => {
    if (!token) throw unknownNode(name);
    const membership = await enrolWith(directory, { token, urls, name });
    // What a killed run left has the addresses of its old Node.
    if (membership.podCidr !== stored?.podCidr) await stopLeftovers(join(directory.path, 'nodes'));
    return membership;
  };
  const membership = stored ?? (await enrol());
  const trust = { authority: membership.authority, identity: () => standing.membership };
  const standing: Standing = { membership, servers: new Servers(membership.urls, trust, environment) };
  await standing.servers.reach().catch(async (error: unknown) => {
    if (!stored || !hasReason(error, 'Unauthorized')) throw error;
    standing.membership = await enrol();
  });
  return standing;
}

interface Host {
  readonly environment: Environment;
  readonly directory: DataDirectory;
  readonly teardown: Teardown;
  readonly address: HostAddress;
}

async function runNode(options: JoinOptions, host: Host, standing: Standing): Promise<void> {
  const { environment, directory, teardown, address } = host;
  const { servers, membership } = standing;
  const { name, clusterName, podCidr, authority } = membership;
  let saving: Promise<unknown> = Promise.resolve();
  teardown.add(() => saving);
  const note = (change: Partial<Membership>): Promise<void> => {
    const changed = (standing.membership = { ...standing.membership, ...change });
    const saved = saving.then(() => saveMembership(directory, changed));
    saving = saved.catch(() => {});
    return saved;
  };

  const port = await openNodePort({
    host: address.bound,
    port: options.port ?? defaultNodePort,
    orAnother: options.port === undefined,
    authority,
    identity: membership,
  });
  teardown.add(() => port.close());
  keepRenewed(environment, 'the node', membership.certificate, async () => {
    const renewed = await certify(servers, paths.renew);
    port.setIdentity(renewed);
    await note(renewed);
    return renewed.certificate;
  });

  const client = new Client(servers);
  const context = ownContext(client, environment, name);
  const view = createControllerContext(client.with({ pathPrefix: paths.network }), environment);
  followServers(view, options.urls ? parseServerUrls(options.urls) : servers.urls, (urls) => {
    servers.urls = urls;
    return equal(urls, standing.membership.urls) ? undefined : note({ urls });
  });

  let announceNetwork: (join?: JoinNetwork) => void = () => {};
  const network = new Promise<JoinNetwork | undefined>((resolve) => (announceNetwork = resolve));
  onAbort(environment.signal, () => announceNetwork());
  const node = await startNode(context, {
    name,
    clusterName,
    podCidr,
    labels: options.labels,
    host: { address: address.advertised, port: port.port },
    driver: options.driver,
    images: options.image,
    feed: new OwnFeed(context),
    joinNetwork: async (pod, ip) => (await network)?.(pod, ip),
    directory: directory.nodeDirectory(name),
    staticPodDirectory: directory.staticPods,
  });
  teardown.add(() => node.stop());
  port.serve(node);
  announceNetwork(await connectJoinedNode({ ...view, client }, node, address.bound, (socket) => servers.relay(socket)));
  if (options.machines === false) return;
  const pool = await startJoinedPool(servers, host, node, { address: address.advertised, port: port.port });
  teardown.add(() => pool?.stop());
  port.serve({ ...node, pool: () => pool });
}

/** Those that were given stay first: they may be a load balancer's. */
function followServers(
  { informers }: ControllerContext,
  given: readonly string[],
  onChange: (urls: string[]) => unknown,
): void {
  const leases = informers.of(Lease, serverLeases);
  leases.onChange(() => {
    const announced = leases.list().map(({ spec }) => spec.holderIdentity ?? '');
    return onChange([...new Set([...given, ...announced.filter((url) => URL.canParse(url)).sort()])]);
  });
}
