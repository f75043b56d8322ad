import type { Command } from 'commander';
import type { TypesFlags } from '../commands/types.ts';
import { collect, examples } from '../connection-flags.ts';

export function addTypesCommand(program: Command): void {
  program
    .command('types [file...]')
    .description('write TypeScript kinds for the CRDs in files or folders, or with none named, in the cluster')
    .option('--group <group>', 'only this API group; may be repeated', collect)
    .option('--out-file <file>', 'write this file, in place of standard output')
    .option('--kubeconfig <file>', 'the kubeconfig to use (default: $KUBECONFIG or ~/.kube/config)')
    .option('--context <name>', 'its context to use')
    .addHelpText('after', examples('pinnace types crds/ > kinds.ts', 'pinnace types --group cert-manager.io'))
    .action(async (files: string[], flags: TypesFlags) => (await import('../commands/types.ts')).types(files, flags));
}
