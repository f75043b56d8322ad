// Every command. A file under usage/ has the flags of a group, and loads its code from commands/ when one runs.
import { Command } from 'commander';
import packageJson from '../../package.json' with { type: 'json' };
import { addAppCommands } from './usage/app.ts';
import { addClusterCommands } from './usage/cluster.ts';
import { addControlCommands } from './usage/controls.ts';
import { addFleetCommands } from './usage/fleet.ts';
import { addImageCommands } from './usage/image.ts';
import { addReleaseCommands } from './usage/release.ts';
import { addShareCommands } from './usage/share.ts';
import { addTypesCommand } from './usage/types.ts';

export function createProgram(): Command {
  const program = new Command('pinnace')
    .description('Kubernetes in one Node.js process')
    .version(packageJson.version)
    .option(
      '-v, --verbose',
      'log more, and show stack traces; twice for everything',
      (_, count: number) => count + 1,
      0,
    );

  program.commandsGroup('Local clusters:');
  addClusterCommands(program);
  addImageCommands(program);
  addShareCommands(program);

  program.commandsGroup('Tests:');
  addControlCommands(program);

  program.commandsGroup('Any Kubernetes cluster:');
  addReleaseCommands(program);
  addAppCommands(program);
  addFleetCommands(program);
  addTypesCommand(program);

  return program;
}
