import type { Command } from 'commander';
import { printable } from '../src/core/text.js';
import { wholeNumber } from './flags.js';
import { withGameFlags } from './game-flags.js';
import { reserveOutput, rounded } from './output.js';
import type { GameFlags } from './runs/game.js';

interface Flags extends GameFlags {
  games?: number;
  seed?: number;
  openingMoves?: number;
  sample?: boolean;
  json?: boolean;
}

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

async function match(first: string, second: string, flags: Flags): Promise<void> {
  const print = reserveOutput();
  const [{ withGame }, { playMatch }, { rewordWarnings }] = await Promise.all([
    import('./runs/game.js'),
    import('../src/games/match.js'),
    import('../src/core/warn.js'),
  ]);
  const { games, seed, openingMoves, sample, json } = flags;
  const options = { games, seed, openingMoves, deterministic: sample ? false : undefined };
  rewordWarnings((message) =>
    message.replace(/^playMatch: (.*)openingMoves, or deterministic: false$/, '$1--opening-moves, or --sample'),
  );
  const result = await withGame([first, second], flags, ({ env, players }) => playMatch(env, players, options));
  if (json) return print(JSON.stringify(result));
  const { wins, draws, losses, score, interval, meanReturn } = result;
  print(printable(`${first} against ${second}: won ${wins}, drew ${draws}, lost ${losses}`, { oneLine: true }));
  print(
    `score ${percent(score)} (95% interval ${interval.map(percent).join(' to ')}), mean return ${rounded(meanReturn)}`,
  );
}

export function addMatch(program: Command): void {
  const command = program
    .command('match')
    .description('Play games between two players, who take each seat in turn')
    .argument('<a>', "an agent's file, a run folder, a bot's module (FILE or FILE#EXPORT), or random")
    .argument('<b>', 'its opponent, in the same form')
    .option('--games <n>', 'how many (default: 100)', wholeNumber(1, 10_000_000))
    .option('--opening-moves <n>', 'start each game with this many random moves', wholeNumber(0, 10_000))
    .option('--json', "print the result, from A's side, as one object");
  withGameFlags(command, 'A').action(match);
}
