// The flags that several commands share.
import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../api/time.ts';

export interface ConnectionFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly namespace?: string;
}

export interface OutputFlags {
  readonly output?: 'json';
}

/** For a command that works on a local cluster. */
export function withClusterFlags(command: Command): Command {
  return command
    .option('--name <name>', 'which cluster', 'default')
    .option('--data-dir <dir>', 'its data directory (default: ~/.pinnace/clusters/NAME)');
}

/** For a command that works on any cluster. They are the options of `connect`. */
export function withConnectionFlags(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig to use (default: $KUBECONFIG or ~/.kube/config)')
    .option('--context <name>', 'its context to use')
    .option('-n, --namespace <name>', "the namespace (default: the context's)");
}

/** Gives milliseconds. */
export function timeoutOption(): Option {
  return new Option('--timeout <duration>', 'how long each wait may take').default(300_000, '5m').argParser((text) => {
    const ms = parseDuration(/^\d+$/.test(text) ? `${text}s` : text);
    if (ms === undefined || ms <= 0) throw new InvalidArgumentError('It must be a duration such as 90s or 5m.');
    return ms;
  });
}

export function outputOption(): Option {
  return new Option('-o, --output <format>', 'print JSON').choices(['json']);
}

/** For a flag that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

/** For `addHelpText('after', ...)`. */
export function examples(...lines: string[]): string {
  return ['', 'Examples:', ...lines.map((line) => `  ${line}`)].join('\n');
}
