// Hosts on one switch, each a network namespace inside tools/sandbox. The test's own network is on that switch too.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { until, Hopeless } from '../../tools/lib/until.ts';
import { pinnace, run } from './programs.ts';

const ip = (namespace: string | undefined, ...commands: string[]) =>
  run('ip', [...(namespace ? ['-n', namespace] : []), '-batch', '-'], { input: commands.join('\n') });

export class Host {
  readonly address: string;
  readonly dataDir: string;
  /** Both streams of everything that `start` has run. */
  output = '';
  readonly #namespace: string;
  readonly #env: NodeJS.ProcessEnv;
  #child?: ChildProcess;

  constructor(namespace: string, address: string, folder: string) {
    this.#namespace = namespace;
    this.address = address;
    this.dataDir = join(folder, namespace);
    this.#env = { PINNACE_IMAGE_DIR: join(folder, 'images'), KUBECONFIG: join(folder, `${namespace}.kubeconfig`) };
  }

  run(...words: string[]) {
    return run('nsenter', [`--net=/run/netns/${this.#namespace}`, ...words], { env: this.#env });
  }

  pinnace(...words: string[]) {
    return this.run(process.execPath, pinnace, ...words, '--data-dir', this.dataDir);
  }

  /** Runs `pinnace up` or `pinnace join` until it says that it is ready. */
  async start(...words: string[]) {
    const command = [process.execPath, pinnace, '-vv', ...words, '--data-dir', this.dataDir, '--listen', this.address];
    const env = { ...process.env, ...this.#env };
    const child = (this.#child = spawn('nsenter', [`--net=/run/netns/${this.#namespace}`, ...command], { env }));
    const from = this.output.length;
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (this.output += text));
    const isReady = () => {
      if (child.exitCode !== null) throw new Hopeless(this.output.slice(from));
      return /^(Cluster|Node) ".*" is ready/m.test(this.output.slice(from));
    };
    await until(`${this.address} to be ready`, isReady, { seconds: 120, everyMs: 100 });
  }

  get exitCode() {
    return this.#child?.exitCode;
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM') {
    if (this.#child?.kill(signal)) await once(this.#child, 'exit');
  }

  /** As when it loses power: no peer gets a word of it. */
  async vanish() {
    await ip(this.#namespace, 'link set eth0 down');
    await this.stop('SIGKILL');
  }

  async plugIn() {
    await ip(this.#namespace, 'link set eth0 up');
  }
}

/** `prefix` is three quarters of an address, which no other test file may use. The test's own address ends in 1. */
export async function connectHosts(prefix: string, count: number, folder: string) {
  const name = `lan${prefix.replaceAll('.', '')}`;
  const plug = (number: number, device: string, namespace?: string) =>
    ip(
      undefined,
      `link add ${device} ${namespace ? `netns ${namespace}` : ''} type veth peer name port${number} netns ${name}`,
    )
      .then(() => ip(name, `link set port${number} master switch up`))
      .then(() => ip(namespace, `address add ${prefix}.${number}/24 dev ${device}`, `link set ${device} up`));
  const namespaces = Array.from({ length: count }, (_, index) => `${name}-${index + 2}`);
  await ip(undefined, ...[name, ...namespaces].map((each) => `netns add ${each}`));
  await ip(name, 'link add switch up type bridge');
  await plug(1, name);
  for (const [index, namespace] of namespaces.entries()) {
    await plug(index + 2, 'eth0', namespace);
    await ip(namespace, 'link set lo up');
  }
  const hosts = namespaces.map((namespace, index) => new Host(namespace, `${prefix}.${index + 2}`, folder));

  async function remove() {
    for (const host of hosts.toReversed()) {
      await host.stop();
      // The containers of one that was killed.
      await host.pinnace('down').catch(() => {});
    }
    await ip(undefined, `link delete ${name}`, ...[name, ...namespaces].map((each) => `netns delete ${each}`));
  }
  return { hosts, ownAddress: `${prefix}.1`, remove };
}
