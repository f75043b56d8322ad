import type { Command } from 'commander';
import type { FleetFlags, FleetGetFlags } from '../commands/fleet.ts';
import { collect, examples, outputOption, timeoutOption } from '../connection-flags.ts';

export function addFleetCommands(program: Command): void {
  const fleet = program
    .command('fleet')
    .description('ask all the contexts of your kubeconfig at once')
    .addHelpText('after', examples('pinnace fleet list', 'pinnace fleet get pods -A'));
  const command = (usage: string, description: string): Command =>
    fleet
      .command(usage)
      .description(description)
      .option('--kubeconfig <file>', 'the kubeconfig to use (default: $KUBECONFIG or ~/.kube/config)')
      .option('--context <name>', 'only this context; may be repeated', collect)
      .addOption(timeoutOption().default(10_000, '10s'))
      .addOption(outputOption());

  command('list', 'show which clusters answer, and their versions')
    .addHelpText('after', examples('pinnace fleet list --timeout 3s'))
    .action(async (flags: FleetFlags) => (await import('../commands/fleet.ts')).list(flags));

  command('get <kind> [name]', 'list objects in every cluster')
    .option('-n, --namespace <name>', "the namespace (default: each context's)")
    .option('-A, --all-namespaces', 'in all namespaces')
    .option('-l, --selector <selector>', 'only with these labels')
    .addHelpText('after', examples('pinnace fleet get nodes', 'pinnace fleet get deploy web -n shop -o json'))
    .action(async (kind: string, name: string | undefined, flags: FleetGetFlags) =>
      (await import('../commands/fleet.ts')).get(kind, name, flags),
    );
}
