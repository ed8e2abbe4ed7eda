import type { Command } from 'commander';
import { printable } from '../src/core/text.js';
import { wholeNumber } from './flags.js';
import { reserveOutput, rounded } from './output.js';
import { withOwnCodeFlags } from './own-code.js';
import type { EvalFlags } from './runs/score.js';

async function run(agent: string, { json, ...flags }: EvalFlags & { json?: boolean }): Promise<void> {
  const print = reserveOutput();
  const { score } = await import('./runs/score.js');
  const scores = await score(agent, flags);
  if (json) return print(JSON.stringify(scores ?? {}));
  if (!scores) return;
  const { mean, std, returns, agentMeans, infoMeans } = scores;
  print(`mean ${rounded(mean)}${returns ? `, deviation ${rounded(std ?? 0)}, over ${returns.length} episodes` : ''}`);
  for (const [id, value] of Object.entries(agentMeans ?? {}))
    print(`  ${printable(id, { oneLine: true })}: ${rounded(value)}`);
  for (const [name, value] of Object.entries(infoMeans ?? {})) print(`  info.${name}: ${Number(value.toPrecision(6))}`);
}

export function addEval(program: Command): void {
  const command = program
    .command('eval')
    .description('Score a saved agent')
    .argument('<agent>', "an agent's file, an adapter's folder, or a run folder for its elite")
    .option('--env <id>', "an environment, a module's path or a language task (default: the run's)")
    .option(
      '--episodes <n>',
      'how many (default: 10, or all held-out rows of a language model)',
      wholeNumber(1, 10_000_000),
    )
    .option(
      '--seed <s>',
      'the same seed gives the same episodes',
      wholeNumber(Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER),
    )
    .option('--gif <file>', 'record the first episode as an animated GIF')
    .option('--json', 'print mean, std and returns as one object');
  withOwnCodeFlags(command).action(run);
}
