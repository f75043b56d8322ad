// A Docker engine that is as far away as one in a VM: it has network and mount namespaces of its own, its data lies
// on a mount that only it sees, and its socket is all that is in reach.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { greet } from '../../src/node/drivers/docker/engine/find.ts';
import { until } from '../../tools/lib/until.ts';
import { run } from './programs.ts';

export const engineNeeds = ['sandbox', 'dockerd', 'docker', 'nft', 'busybox', 'kubectl', 'curl'];

/** The empty folder that covers /tmp hides the tests' files from the engine. */
const makeMachine = `set -e
  ip link set lo up
  mount -t tmpfs tmpfs /run
  mkdir /run/engine
  mount --bind "$0" /run/engine
  mount -t tmpfs tmpfs "$1"
  mount -t tmpfs tmpfs /var/lib
  mount --make-rshared /
  echo ready
  exec sleep infinity`;

export class TestEngine {
  /** For DOCKER_HOST. */
  readonly address: string;
  readonly #folder: string;
  readonly #machine: ChildProcess;
  #daemon?: ChildProcess;

  private constructor(folder: string, machine: ChildProcess) {
    this.address = `unix://${folder}/docker.sock`;
    this.#folder = folder;
    this.#machine = machine;
  }

  static async start(): Promise<TestEngine> {
    const folder = await mkdtemp(join(tmpdir(), 'engine-'));
    await mkdir(join(folder, 'client'));
    await writeFile(join(folder, 'daemon.json'), JSON.stringify({ 'deprecated-key-path': '/run/engine/key.json' }));
    const words = ['--net', '--mount', '--propagation=private', 'sh', '-c', makeMachine, folder, tmpdir()];
    const machine = spawn('unshare', words, { stdio: ['ignore', 'pipe', 'inherit'] });
    await once(machine.stdout, 'readable');
    const engine = new TestEngine(folder, machine);
    await engine.up();
    return engine;
  }

  /** What makes a program use this engine, and none of the user's settings. */
  get env() {
    return { DOCKER_HOST: this.address, DOCKER_CONFIG: join(this.#folder, 'client'), DOCKER_BUILDKIT: '0' };
  }

  /** Runs the Docker CLI. */
  async docker(...words: string[]): Promise<string> {
    return (await run('docker', words, { env: this.env })).trim();
  }

  /** Runs a shell script on the engine's machine. */
  async shell(script: string): Promise<string> {
    return (await run('nsenter', [...this.#enter(), 'sh', '-c', script])).trim();
  }

  async up(...flags: string[]): Promise<void> {
    const logFile = join(this.#folder, 'log');
    const log = openSync(logFile, 'a');
    const places = ['--config-file=/run/engine/daemon.json', '--data-root=/run/engine/data', '--cgroup-parent=/docker'];
    const words = [...this.#enter(), 'dockerd', '--host=unix:///run/engine/docker.sock', ...places, ...flags];
    // A pull from any registry but one on its own loopback ends at this closed port, in the engine's own network.
    const env = { PATH: process.env.PATH, HTTPS_PROXY: 'http://127.0.0.1:9', HTTP_PROXY: 'http://127.0.0.1:9' };
    this.#daemon = spawn('nsenter', words, { env, stdio: ['ignore', log, log] });
    closeSync(log);
    await until('the engine', () => greet({ address: this.address })).catch((cause: unknown) => {
      throw new Error(`the engine did not start:\n${readFileSync(logFile, 'utf8').slice(-2000)}`, { cause });
    });
  }

  async down(): Promise<void> {
    const daemon = this.#daemon;
    this.#daemon = undefined;
    if (daemon?.kill()) await once(daemon, 'exit');
  }

  async remove(): Promise<void> {
    await this.down();
    if (this.#machine.kill()) await once(this.#machine, 'exit');
    await rm(this.#folder, { recursive: true });
  }

  #enter(): string[] {
    return [`--target=${this.#machine.pid}`, '--net', '--mount'];
  }
}
