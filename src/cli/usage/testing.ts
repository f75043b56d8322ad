// For test suites in any language.
import { Argument, type Command } from 'commander';
import { examples, outputOption } from '../connection-flags.ts';
import type { RunFlags } from '../run/messages.ts';
import { withStartFlags } from './cluster.ts';

export function addTestingCommands(program: Command): void {
  const run = program
    .command('run')
    .description('give a command a throwaway cluster in KUBECONFIG')
    .usage('[options] -- <command...>')
    .argument('<command...>', 'the program and its arguments')
    .option('--export-on-failure <dir>', 'if the command fails, save objects, Events and logs there')
    .option('--name <name>', "the cluster's name", 'run')
    .option('--data-dir <dir>', 'a new folder for its data, removed at the end (default: a temporary one)')
    .option('--kubeconfig <file>', 'a new file for its kubeconfig, removed at the end');
  withStartFlags(run)
    .addHelpText(
      'after',
      examples(
        'pinnace run --runtime simulated -- go test ./...',
        'pinnace run -f crds/ --export-on-failure artifacts/cluster -- pytest',
      ),
    )
    .action(async (words: string[]) => {
      // Otherwise a flag of the command, such as -v, could be taken for ours.
      if (process.argv.at(-words.length - 1) !== '--') run.error('error: put -- before the command');
      await (await import('../commands/run.ts')).run(words, run.optsWithGlobals<RunFlags>());
    });
  program.command('run-keeper', { hidden: true }).action(async () => (await import('../run/keeper.ts')).keep());

  program
    .command('envtest')
    .description("print a KUBEBUILDER_ASSETS folder that runs controller-runtime's envtest on Pinnace")
    .option('--dir <dir>', 'where to write it (default: in ~/.pinnace/envtest)')
    .option('--kube-version <version>', 'the version to report')
    .addOption(outputOption())
    .addHelpText('after', examples('KUBEBUILDER_ASSETS=$(pinnace envtest) go test ./...'))
    .action(async (flags) => (await import('../commands/envtest.ts')).envtest(flags));
  program
    .command('envtest-shim', { hidden: true })
    .addArgument(new Argument('<program>').choices(['etcd', 'kube-apiserver']))
    .argument('[flag...]')
    .option('--kube-version <version>')
    .action(async (name, words, { kubeVersion }) =>
      (await import('../commands/envtest-shim.ts')).shim(name, words, kubeVersion),
    );

  program
    .command('export <dir>')
    .description("save any cluster's objects, Events and logs in a new folder, without the values of Secrets")
    .option('--kubeconfig <file>', 'the kubeconfig to use (default: $KUBECONFIG or ~/.kube/config)')
    .option('--context <name>', 'its context to use')
    .option('-n, --namespace <name>', 'only this namespace')
    .addOption(outputOption())
    .addHelpText('after', examples('make e2e || pinnace export artifacts/cluster'))
    .action(async (folder, flags) => (await import('../commands/export.ts')).exportCommand(folder, flags));
}
