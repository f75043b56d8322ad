import type { Command } from 'commander';
import { examples, outputOption } from '../connection-flags.ts';

const load = (): Promise<typeof import('../commands/image.ts')> => import('../commands/image.ts');

export function addImageCommands(program: Command): void {
  const image = program
    .command('image')
    .description('manage the images that all your runc clusters share')
    .addHelpText(
      'after',
      examples('pinnace image load shop.tar', 'pinnace image pull nginx:1.27', 'pinnace image prune'),
    );
  const command = (usage: string, description: string): Command =>
    image.command(usage).description(description).addOption(outputOption());

  command('load <archive...>', 'load OCI or `docker save` archives').action(async (archives, flags) =>
    (await load()).load(archives, flags),
  );

  command('pull <name...>', 'pull images from their registries').action(async (names, flags) =>
    (await load()).pull(names, flags),
  );

  command('list', 'list the images').action(async (flags) => (await load()).list(flags));

  command('remove <name...>', 'remove images by name or id').action(async (names, flags) =>
    (await load()).remove(names, flags),
  );

  command('prune', 'remove the images that have no tag and no running container')
    .option('--all', 'also those that have a tag')
    .action(async (flags) => (await load()).prune(flags));
}
