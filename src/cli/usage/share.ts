import type { Command } from 'commander';
import type { ShareFlags } from '../commands/share.ts';
import { examples, outputOption, withClusterFlags } from '../connection-flags.ts';

export function addShareCommands(program: Command): void {
  const share = withClusterFlags(program.command('share'))
    .description('publish a running cluster through your SSH server, and write a kubeconfig for it')
    .argument('[url]', 'ssh://USER@HOST[:PORT], unless the cluster has a tunnel')
    .option('--role <role>', 'the ClusterRole to grant', 'view')
    .option('-n, --namespace <namespace>', 'grant it only here')
    .option('--expires <duration>', 'how long the credential lasts', '24h')
    .option('--out-file <file>', 'where to write the kubeconfig (default: in the data directory)')
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples(
        'pinnace share ssh://dev@box.example.com',
        'pinnace share --role edit -n demo --expires 2h --out-file demo.kubeconfig',
        'pinnace share revoke --all',
      ),
    )
    .action(async (url: string | undefined, flags: ShareFlags) =>
      (await import('../commands/share.ts')).share(url, flags),
    );

  // The flags above are theirs too.
  share.configureHelp({ ...share.configureHelp(), showGlobalOptions: true });
  share
    .command('list')
    .description('list the credentials that were shared')
    .action(async (_, command: Command) => (await import('../commands/share.ts')).list(command.optsWithGlobals()));

  share
    .command('revoke [name...]')
    .description('refuse shared credentials, and end their connections')
    .option('--all', 'every one')
    .action(async (names: string[], _, command: Command) =>
      (await import('../commands/share.ts')).revoke(names, command.optsWithGlobals()),
    );

  share
    .command('stop')
    .description('close the tunnel')
    .action(async (_, command: Command) => (await import('../commands/share.ts')).stop(command.optsWithGlobals()));
}
