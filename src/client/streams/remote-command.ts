// The client's side of exec and attach: version 4 of the remote command protocol.
import { type Duplex, Readable, type Writable } from 'node:stream';
import { ApiError } from '../../api/errors.ts';
import type { Status } from '../../api/generated/meta-v1.ts';
import { onAbort } from '../../base/environment.ts';
import { ConnectionError } from '../errors.ts';
import type { ExecOptions, ExecResult } from '../options.ts';
import type { Transport } from '../transport.ts';
import { collect, openSession } from './session.ts';

export async function runRemotely(
  transport: Transport,
  path: string,
  command: readonly string[],
  options: ExecOptions,
): Promise<ExecResult> {
  const { container, stdin, tty = false, sizes = [], signal } = options;
  const query = { command, container, stdin: stdin !== undefined, stdout: true, stderr: !tty, tty };
  const { socket, session } = await openSession(transport, 'v4.channel.k8s.io', { path, query, signal });
  const forget = onAbort(signal, () => socket.destroy());
  const open = (streamtype: string): Duplex => session.open({ streamtype });
  const ended = Promise.all([
    collect(open('error')),
    deliver(open('stdout'), options.stdout),
    tty ? '' : deliver(open('stderr'), options.stderr),
  ]);
  const failed = new Promise<never>((_, reject) => {
    if (tty) sendSizes(sizes, open('resize')).catch(reject);
    if (stdin instanceof Readable) stdin.once('error', reject).pipe(open('stdin'));
    else if (stdin !== undefined) open('stdin').end(stdin);
  });
  try {
    const [status, stdout, stderr] = await Promise.race([ended, failed]);
    signal?.throwIfAborted();
    if (!status)
      throw new ConnectionError('Unreachable', `the connection to ${path} was lost before the process ended`);
    return { exitCode: exitCodeIn(JSON.parse(status) as Status), stdout, stderr };
  } finally {
    forget();
    socket.destroy();
  }
}

/** Resolves with the output, unless it went to `target`. */
function deliver(stream: Duplex, target: Writable | undefined): Promise<string> {
  if (!target) return collect(stream);
  return new Promise<string>((resolve, reject) => {
    const done = (): void => {
      target.off('error', reject);
      resolve('');
    };
    stream.once('end', done).once('close', done).pipe(target.once('error', reject), { end: false });
  });
}

async function sendSizes(sizes: NonNullable<ExecOptions['sizes']>, stream: Duplex): Promise<void> {
  for await (const { columns, rows } of sizes) {
    if (!stream.writable) return;
    stream.write(`${JSON.stringify({ Width: columns, Height: rows })}\n`);
  }
}

function exitCodeIn(status: Status): number {
  if (status.status === 'Success') return 0;
  const exitCode = status.details?.causes?.find(({ reason }) => reason === 'ExitCode')?.message;
  if (exitCode === undefined) throw new ApiError(status);
  return Number(exitCode);
}
