// docs/options.md. A test keeps the page equal to what this gives.
import { snakeCase } from '#cli/config/entry.js';
import { describedGroups, trainerDescriptions } from './descriptions.js';

const INTRODUCTION = `# Options

Every option of a run, with its key in a [config file](config.md) and in [AgentTrainer's config](agent-trainer.md#config). An unknown key, a wrong value or a path that can't be written is an error before training starts. [Training](training.md) explains how the options work together.

This page is made from the options' declarations in \`src/training/spec\`.`;

const code = (text: string | undefined): string => (text ? `\`${text}\`` : '');

function table(header: string[], rows: string[][]): string {
  return [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

export async function optionsPage(): Promise<string> {
  const sections = (await describedGroups()).map(({ title, options }) => {
    const rows = options.map(({ name, description, keys }) => [
      code(name),
      description,
      code(keys.file && snakeCase(keys.file)),
      code(keys.trainer),
    ]);
    return `## ${title}\n\n${table(['Option', 'Meaning', 'In a file', 'For AgentTrainer'], rows)}`;
  });
  const trainer = trainerDescriptions().map(([key, description]) => [code(key), description]);
  return `${[INTRODUCTION, ...sections, `## AgentTrainer alone\n\n${table(['Key', 'Meaning'], trainer)}`].join('\n\n')}\n`;
}
