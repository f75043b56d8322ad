// Where an engine may be: first as the Docker CLI looks for it, then where other engines put their sockets.
import { createHash } from 'node:crypto';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { PinnaceError } from '../../../../base/errors.ts';
import { readFileIfPresent } from '../../../../base/files.ts';

export interface Endpoint {
  /** As DOCKER_HOST has it. */
  readonly address: string;
  /** For an engine that speaks TLS: the folder of ca.pem, cert.pem and key.pem. */
  readonly tls?: { readonly folder: string; readonly verify: boolean };
}

export interface Machine {
  readonly env: NodeJS.ProcessEnv;
  readonly home: string;
  readonly platform: NodeJS.Platform;
  /** The folder of the system's own sockets. */
  readonly runFolder: string;
}

interface DockerContext {
  readonly Endpoints?: { readonly docker?: { readonly Host?: string; readonly SkipTLSVerify?: boolean } };
}

export function thisMachine(): Machine {
  return { env: process.env, home: homedir(), platform: process.platform, runFolder: '/var/run' };
}

/** The engine that the user has named, if any, and what names it. */
export async function chosenEndpoint({ env, home }: Machine): Promise<{ endpoint: Endpoint; by: string } | undefined> {
  const config = env.DOCKER_CONFIG || join(home, '.docker');
  if (env.DOCKER_HOST) {
    const verify = !!env.DOCKER_TLS_VERIFY;
    const tls = verify || env.DOCKER_TLS ? { folder: env.DOCKER_CERT_PATH || config, verify } : undefined;
    return { endpoint: { address: env.DOCKER_HOST, tls }, by: 'DOCKER_HOST' };
  }
  const name =
    env.DOCKER_CONTEXT || (await readSettings<{ currentContext?: string }>(config, 'config.json'))?.currentContext;
  if (!name || name === 'default') return undefined;

  const id = createHash('sha256').update(name).digest('hex');
  const context = await readSettings<DockerContext>(config, 'contexts', 'meta', id, 'meta.json');
  const { Host: address, SkipTLSVerify } = context?.Endpoints?.docker ?? {};
  if (!address) throw new PinnaceError(`the Docker context "${name}" does not exist. See "docker context ls".`);
  const folder = join(config, 'contexts', 'tls', id, 'docker');
  const hasTls = SkipTLSVerify || (await readFileIfPresent(join(folder, 'ca.pem'))) !== undefined;
  const tls = hasTls ? { folder, verify: !SkipTLSVerify } : undefined;
  return { endpoint: { address, tls }, by: `the Docker context "${name}"` };
}

/** Docker's own, then those of Docker Desktop, Colima, Rancher Desktop and Podman. */
export function usualAddresses({ env, home, platform, runFolder }: Machine): string[] {
  if (platform === 'win32')
    return ['docker_engine', 'dockerDesktopLinuxEngine', 'podman-machine-default'].map(
      (name) => `npipe:////./pipe/${name}`,
    );
  const under = (folder: string | undefined, ...paths: string[]): string[] =>
    folder ? paths.map((path) => `unix://${join(folder, path)}`) : [];
  return [
    ...under(runFolder, 'docker.sock'),
    ...under(env.XDG_RUNTIME_DIR, 'docker.sock'),
    ...under(home, '.docker/run/docker.sock', '.docker/desktop/docker.sock'),
    ...under(home, '.colima/default/docker.sock', '.config/colima/default/docker.sock', '.rd/docker.sock'),
    ...under(env.XDG_RUNTIME_DIR, 'podman/podman.sock'),
    ...under(env.TMPDIR, 'podman/podman-machine-default-api.sock'),
    ...under(home, '.local/share/containers/podman/machine/podman.sock'),
    ...under(runFolder, 'podman/podman.sock'),
  ];
}

/** As options of an HTTP request. */
export function targetOf({ address, tls }: Endpoint): { socketPath: string } | { host: string; port: number } {
  const [, scheme = 'tcp', rest = ''] = /^(?:(\w+):\/\/)?(.*)$/s.exec(address.trim()) ?? [];
  if (scheme === 'unix' && rest) return { socketPath: rest };
  if (scheme === 'npipe' && rest) return { socketPath: rest.replaceAll('/', '\\') };
  if (scheme === 'ssh')
    throw new PinnaceError(
      `the engine address ${address} is not supported. Forward its socket with "ssh -L", and set DOCKER_HOST to that.`,
    );
  const [, host, port] = /^(\[[\da-f:]+\]|[\w.-]+)(?::(\d{1,5}))?\/?$/i.exec(rest) ?? [];
  if (scheme !== 'tcp' || !host || Number(port) > 65_535)
    throw new PinnaceError(
      `"${address}" is not an engine's address. Use unix://PATH, tcp://HOST:PORT or npipe://PATH.`,
    );
  return { host: host.replaceAll(/[[\]]/g, ''), port: Number(port ?? (tls ? 2376 : 2375)) };
}

async function readSettings<T>(...parts: string[]): Promise<T | undefined> {
  const text = (await readFileIfPresent(join(...parts)))?.trim();
  try {
    return text ? (JSON.parse(text) as T) : undefined;
  } catch {
    // The parser's message would quote the file, secrets and all.
    throw new PinnaceError(`${join(...parts)} is not JSON`);
  }
}
