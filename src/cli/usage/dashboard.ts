import type { Command } from 'commander';
import { examples, outputOption, wholeNumber, withConnectionFlags } from '../connection-flags.ts';

export function addDashboardCommand(program: Command): void {
  withConnectionFlags(program.command('dashboard').description('serve a live picture of a cluster to your browser'))
    .option('--port <port>', 'the port on 127.0.0.1 (default: a free one)', wholeNumber)
    .addOption(outputOption())
    .addHelpText('after', examples('pinnace dashboard', 'pinnace dashboard --context staging -n shop'))
    .action(async (flags) => (await import('../commands/dashboard.ts')).dashboard(flags));
}
