// Each command loads its code when it runs.
import { Command, InvalidArgumentError } from 'commander';
import packageJson from '../../package.json' with { type: 'json' };
import { ApiError } from '../api/errors.ts';
import { messageOf, PinnaceError } from '../base/errors.ts';
import { addAppCommands } from './app-commands.ts';
import type { ShareFlags } from './commands/share.ts';
import type { TypesFlags } from './commands/types.ts';
import type { UpFlags } from './commands/up.ts';
import { collect, withClusterFlags } from './connection-flags.ts';
import { addControlCommands } from './control-commands.ts';
import { addFleetCommands } from './fleet-commands.ts';
import type { ClusterFlags } from './locate.ts';

function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const program = new Command('pinnace')
  .description('Kubernetes in one Node.js process')
  .version(packageJson.version)
  .option('-v, --verbose', 'log more, and show stack traces; twice for everything', (_, count: number) => count + 1, 0);

function clusterCommand(name: string, description: string): Command {
  return withClusterFlags(program.command(name).description(description));
}

clusterCommand('up', 'run a cluster until SIGINT or SIGTERM')
  .option('--kubeconfig <file>', 'write this file, in place of adding a context to yours')
  .option('--port <port>', "the API server's port (default: the last one, or a free one)", wholeNumber)
  .option('--runtime <runtime>', 'auto, runc, docker, simulated or none', 'auto')
  .option('--nodes <count>', 'how many nodes', wholeNumber)
  .option('--image <archive>', 'load an OCI or `docker save` archive; may be repeated', (path, paths?: string[]) => [
    ...(paths ?? []),
    path,
  ])
  .option('--controllers <list>', 'all, none, the names to run, or -name for those to leave out', 'all')
  .option('--disable <list>', 'leave out ingress, storage, metrics, machines or gateway', (text) => text.split(','))
  .option('--store <store>', 'sqlite or memory', 'sqlite')
  .option('--tunnel <url>', 'publish the API through ssh://USER@HOST[:PORT], with a read-only kubeconfig')
  .option('--detach', 'run in the background, and return once it is ready')
  .action(async (_, command: Command) => (await import('./commands/up.ts')).up(command.optsWithGlobals<UpFlags>()));

clusterCommand('down', 'stop a cluster and keep its data').action(async (flags: ClusterFlags) =>
  (await import('./commands/down.ts')).down(flags),
);

clusterCommand('delete', 'stop a cluster and remove its data').action(async (flags: ClusterFlags) =>
  (await import('./commands/delete.ts')).deleteCluster(flags),
);

clusterCommand('status', 'show whether a cluster runs, and where').action(async (flags: ClusterFlags) =>
  (await import('./commands/status.ts')).status(flags),
);

const share = clusterCommand(
  'share',
  'publish a running cluster through your SSH server, and write a kubeconfig for it',
)
  .argument('[url]', 'ssh://USER@HOST[:PORT], unless the cluster has a tunnel')
  .option('--role <role>', 'the ClusterRole to grant', 'view')
  .option('-n, --namespace <namespace>', 'grant it only here')
  .option('--expires <duration>', 'how long the credential lasts', '24h')
  .option('-o, --output <file>', 'where to write the kubeconfig (default: in the data directory)')
  .action(async (url: string | undefined, flags: ShareFlags) =>
    (await import('./commands/share.ts')).share(url, flags),
  );

share
  .command('list')
  .description('list the credentials that were shared')
  .option('--json', 'print JSON')
  .action(async (_, command: Command) => (await import('./commands/share.ts')).list(command.optsWithGlobals()));

share
  .command('revoke [name...]')
  .description('refuse shared credentials, and end their connections')
  .option('--all', 'every one')
  .action(async (names: string[], _, command: Command) =>
    (await import('./commands/share.ts')).revoke(names, command.optsWithGlobals()),
  );

share
  .command('stop')
  .description('close the tunnel')
  .action(async (_, command: Command) => (await import('./commands/share.ts')).stop(command.optsWithGlobals()));

const image = program.command('image').description('manage the images that all your runc clusters share');

image
  .command('load <archive...>')
  .description('load OCI or `docker save` archives')
  .action(async (archives: string[]) => (await import('./commands/image.ts')).load(archives));

image
  .command('pull <name...>')
  .description('pull images from their registries')
  .action(async (names: string[]) => (await import('./commands/image.ts')).pull(names));

image
  .command('list')
  .description('list the images')
  .option('--json', 'print JSON')
  .action(async (flags: { json?: boolean }) => (await import('./commands/image.ts')).list(flags));

image
  .command('remove <name...>')
  .description('remove images by name or id')
  .action(async (names: string[]) => (await import('./commands/image.ts')).remove(names));

image
  .command('prune')
  .description('remove the images that have no tag and no running container')
  .option('--all', 'also those that have a tag')
  .action(async (flags: { all?: boolean }) => (await import('./commands/image.ts')).prune(flags));

program
  .command('types [file...]')
  .description('write TypeScript kinds for the CRDs in files or folders, or with none named, in the cluster')
  .option('--group <group>', 'only this API group; may be repeated', collect)
  .option('-o, --output <file>', 'write this file, in place of standard output')
  .option('--kubeconfig <file>', 'the kubeconfig to use (default: $KUBECONFIG or ~/.kube/config)')
  .option('--context <name>', 'its context to use')
  .action(async (files: string[], flags: TypesFlags) => (await import('./commands/types.ts')).types(files, flags));

addAppCommands(program, wholeNumber);
addControlCommands(program);
addFleetCommands(program);

program.parseAsync().catch((error: unknown) => {
  const isExpected = error instanceof PinnaceError || error instanceof ApiError;
  const hint = isExpected ? '' : ' (run with -v for the stack trace)';
  console.error(program.opts().verbose ? error : `pinnace: ${messageOf(error)}${hint}`);
  process.exitCode = 1;
});
