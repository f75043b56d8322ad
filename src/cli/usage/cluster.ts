import type { Command } from 'commander';
import type { UpFlags } from '../commands/up.ts';
import { collect, wholeNumber, withClusterFlags } from '../connection-flags.ts';
import type { ClusterFlags } from '../locate.ts';

export function addClusterCommands(program: Command): void {
  const command = (name: string, description: string): Command =>
    withClusterFlags(program.command(name).description(description));

  command('up', 'run a cluster until SIGINT or SIGTERM')
    .option('--kubeconfig <file>', 'write this file, in place of adding a context to yours')
    .option('--port <port>', "the API server's port (default: the last one, or a free one)", wholeNumber)
    .option('--runtime <runtime>', 'auto, runc, docker, simulated or none', 'auto')
    .option('--nodes <count>', 'how many nodes', wholeNumber)
    .option('--image <archive>', 'load an OCI or `docker save` archive; may be repeated', collect)
    .option(
      '-f, --filename <path>',
      'apply a file or folder of manifests, or - for standard input; may be repeated',
      collect,
    )
    .option('--controllers <list>', 'all, none, the names to run, or -name for those to leave out', 'all')
    .option('--disable <list>', 'leave out ingress, storage, metrics, machines or gateway', (text) => text.split(','))
    .option('--store <store>', 'sqlite or memory', 'sqlite')
    .option('--tunnel <url>', 'publish the API through ssh://USER@HOST[:PORT], with a read-only kubeconfig')
    .option('--detach', 'run in the background, and return once it is ready')
    .action(async (_, up: Command) => (await import('../commands/up.ts')).up(up.optsWithGlobals<UpFlags>()));

  command('down', 'stop a cluster and keep its data').action(async (flags: ClusterFlags) =>
    (await import('../commands/down.ts')).down(flags),
  );

  command('delete', 'stop a cluster and remove its data').action(async (flags: ClusterFlags) =>
    (await import('../commands/delete.ts')).deleteCluster(flags),
  );

  command('status', 'show whether a cluster runs, and where').action(async (flags: ClusterFlags) =>
    (await import('../commands/status.ts')).status(flags),
  );
}
