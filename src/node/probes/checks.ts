// The ways to ask a container how it is. Each resolves with why it failed, or with nothing if it passed.
import { Writable } from 'node:stream';
import type { Probe } from '../../api/generated/core-v1.ts';
import { onAbort } from '../../base/environment.ts';
import { codeOf, messageOf } from '../../base/errors.ts';
import type { Frozen } from '../../base/json.ts';
import type { Driver } from '../driver.ts';
import type { ContainerDefinition } from '../pods/state.ts';
import type { Dial } from './http-get.ts';

export interface CheckTarget {
  readonly driver: Pick<Driver, 'exec' | 'dial'>;
  readonly containerId: string;
  readonly container: ContainerDefinition;
  readonly podIp: string;
  /** Sent with HTTP requests. */
  readonly userAgent: string;
}

export type Check = Frozen<Pick<Probe, 'exec' | 'httpGet' | 'tcpSocket' | 'grpc'>>;

const longestOutput = 10_240;

/** The check could not be made, which says nothing about the container. */
export class CheckError extends Error {}

/** An abort ends the check at once, and the abort's reason is why it failed. Only a CheckError rejects. */
export function runCheck(check: Check, target: CheckTarget, signal: AbortSignal): Promise<string | undefined> {
  return new Promise((resolve, reject) => {
    const forget = onAbort(signal, () => resolve(messageOf(signal.reason)));
    const fail = (error: unknown): void => (error instanceof CheckError ? reject(error) : resolve(messageOf(error)));
    void perform(check, target, signal).then(resolve, fail).finally(forget);
  });
}

async function perform(check: Check, target: CheckTarget, signal: AbortSignal): Promise<string | undefined> {
  const { exec, httpGet, tcpSocket, grpc } = check;
  if (exec) return runCommand(exec.command ?? [], target, signal);
  const dial = dialler(target, signal);
  const host = (httpGet ?? tcpSocket)?.host || target.podIp;
  const port = portNumber(target.container, (httpGet ?? tcpSocket ?? grpc)?.port ?? 0);
  if (httpGet) {
    const { checkHttp } = await import('./http-get.ts');
    return checkHttp({ ...httpGet, host, port }, dial, target.userAgent);
  }
  const socket = await dial(host, port);
  try {
    return grpc && (await (await import('./grpc-health.ts')).checkGrpc(socket, `${host}:${port}`, grpc.service ?? ''));
  } finally {
    socket.destroy();
  }
}

async function runCommand(
  command: readonly string[],
  { driver, containerId }: CheckTarget,
  signal: AbortSignal,
): Promise<string | undefined> {
  let output = '';
  const sink = new Writable({
    write(chunk: Buffer, _encoding, done) {
      if (output.length < longestOutput) output += chunk.toString();
      done();
    },
  });
  const exitCode = await driver
    .exec(containerId, command, { stdout: sink, stderr: sink, signal })
    .catch((cause: unknown) => {
      throw new CheckError(messageOf(cause), { cause });
    });
  return exitCode === 0 ? undefined : output.slice(0, longestOutput);
}

function dialler({ driver }: CheckTarget, signal: AbortSignal): Dial {
  return async (host, port) => {
    const socket = await driver.dial(host, port).catch((error: unknown) => {
      const isRefusal = codeOf(error) === 'ECONNREFUSED' || /ECONNREFUSED|refused/.test(messageOf(error));
      throw new Error(`dial tcp ${host}:${port}: ${isRefusal ? 'connect: connection refused' : messageOf(error)}`);
    });
    // The protocol on top reports errors. This keeps a late one from ending the process.
    socket.on('error', () => socket.destroy());
    socket.once(
      'close',
      onAbort(signal, () => socket.destroy()),
    );
    return socket;
  };
}

function portNumber({ ports = [] }: ContainerDefinition, port: number | string): number {
  const number = ports.find(({ name }) => name === port)?.containerPort ?? Number(port);
  if (!number) throw new CheckError(`the container has no port named "${port}"`);
  return number;
}
