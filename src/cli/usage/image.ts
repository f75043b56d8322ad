import type { Command } from 'commander';

export function addImageCommands(program: Command): void {
  const image = program.command('image').description('manage the images that all your runc clusters share');

  image
    .command('load <archive...>')
    .description('load OCI or `docker save` archives')
    .action(async (archives: string[]) => (await import('../commands/image.ts')).load(archives));

  image
    .command('pull <name...>')
    .description('pull images from their registries')
    .action(async (names: string[]) => (await import('../commands/image.ts')).pull(names));

  image
    .command('list')
    .description('list the images')
    .option('--json', 'print JSON')
    .action(async (flags: { json?: boolean }) => (await import('../commands/image.ts')).list(flags));

  image
    .command('remove <name...>')
    .description('remove images by name or id')
    .action(async (names: string[]) => (await import('../commands/image.ts')).remove(names));

  image
    .command('prune')
    .description('remove the images that have no tag and no running container')
    .option('--all', 'also those that have a tag')
    .action(async (flags: { all?: boolean }) => (await import('../commands/image.ts')).prune(flags));
}
