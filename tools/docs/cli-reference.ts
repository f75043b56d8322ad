// The reference part of docs/cli.md, from the commands themselves.
import { join } from 'node:path';
import { Command, type Option } from 'commander';
import { outputOption, withClusterFlags, withConnectionFlags } from '../../src/cli/connection-flags.ts';
import { createProgram } from '../../src/cli/program.ts';

export const page = join(import.meta.dirname, '../../docs/cli.md');
export const marker = '<!-- The rest is written by `npm run docs`. -->';

const commonFlags = withConnectionFlags(withClusterFlags(new Command())).addOption(outputOption()).options;

/** Depth first, without the hidden ones. */
export function commandsBelow(parent: Command): Command[] {
  const visible = parent.createHelp().visibleCommands(parent);
  return parent.commands.filter((each) => visible.includes(each)).flatMap((each) => [each, ...commandsBelow(each)]);
}

export function pathOf(command: Command): string {
  return command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();
}

export function examplesOf(command: Command): string[] {
  let help = '';
  command.configureOutput({ writeOut: (text) => (help += text), getOutHasColors: () => false }).outputHelp();
  const [, lines = ''] = help.split('\nExamples:\n');
  return lines.split('\n').flatMap((line) => line.trim() || []);
}

export function reference(): string {
  const program = createProgram();
  const sections = commandsBelow(program).flatMap(sectionOf);
  const common = tableOf(program, [...program.options, ...commonFlags]);
  return `${['## Common flags', common, '## Commands', ...sections].join('\n\n')}\n`;
}

function sectionOf(command: Command): string[] {
  const isCommon = ({ flags, description }: Option): boolean =>
    commonFlags.some((each) => each.flags === flags && each.description === description);
  const common = command.options.filter(isCommon).map(({ long }) => `\`${long}\``);
  const usage = command.usage().replaceAll(/ ?\[(options|command)]/g, '');
  const examples = examplesOf(command);
  const description = command.description().replace(/^./, (first) => first.toUpperCase());
  return [
    `${command.parent?.parent ? '####' : '###'} \`${`${pathOf(command)} ${usage.trim()}`.trim()}\``,
    `${description}.${common.length > 0 ? ` It takes ${common.join(', ')}.` : ''}`,
    tableOf(
      command,
      command.options.filter((option) => !isCommon(option) && !option.hidden),
    ),
    examples.length > 0 ? `\`\`\`sh\n${examples.join('\n')}\n\`\`\`` : '',
  ].filter(Boolean);
}

function tableOf(command: Command, options: readonly Option[]): string {
  const help = command.createHelp();
  const rows = [
    ...command.registeredArguments
      .filter(({ description }) => description)
      .map((each) => [`\`${each.name()}\``, help.argumentDescription(each)]),
    ...options.map((option) => [`\`${option.flags}\``, help.optionDescription(option)]),
  ];
  const lineOf = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return rows.length > 0 ? [['Give', 'For'], ['---', '---'], ...rows].map(lineOf).join('\n') : '';
}
