import type { Command } from 'commander';
import { examples, outputOption, withConnectionFlags } from '../connection-flags.ts';

const load = (): Promise<typeof import('../commands/machine.ts')> => import('../commands/machine.ts');

export function addMachineCommands(program: Command): void {
  const machine = program
    .command('machine')
    .description('use virtual machines, and make their images')
    .addHelpText('after', examples('pinnace machine list', 'pinnace machine console web'));
  const command = (usage: string, description: string): Command =>
    withConnectionFlags(machine.command(usage).description(description));

  command('list', 'list the machines')
    .option('-A, --all-namespaces', 'in every namespace')
    .addOption(outputOption())
    .addHelpText('after', examples('pinnace machine list -A'))
    .action(async (flags) => (await load()).list(flags));

  command('console <name>', "join a machine's serial console; Ctrl+] leaves it")
    .addHelpText('after', examples('pinnace machine console web', 'echo uptime | pinnace machine console web'))
    .action(async (name, flags) => (await load()).joinConsole(name, flags));

  command('logs <name>', 'print what the console has shown since the machine was powered on')
    .option('-f, --follow', 'go on until the machine stops')
    .addHelpText('after', examples('pinnace machine logs web -f'))
    .action(async (name, flags) => (await load()).logs(name, flags));

  machine
    .command('image')
    .description('make images for machines')
    .command('pack <name>')
    .description('make an image from a kernel, an initramfs and a root disk, or from a bootable disk alone')
    .option('--kernel <file>', 'a Linux kernel')
    .option('--initramfs <file>', 'its first file system')
    .option(
      '--command-line <text>',
      'its arguments (default: console=ttyS0 no_timer_check, and root=/dev/vda with a disk)',
    )
    .option('--disk <file>', 'the root disk, raw or qcow2')
    .option('--out-file <file>', 'write an OCI archive, in place of adding the image to your store')
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples(
        'pinnace machine image pack example.com/debian:12 --disk debian-12.qcow2',
        'pinnace machine image pack example.com/tiny:1 --kernel vmlinuz --initramfs initrd --out-file tiny.tar',
      ),
    )
    .action(async (name, flags) => (await import('../commands/machine-image.ts')).pack(name, flags));
}
