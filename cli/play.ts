import type { Command } from 'commander';
import { wholeNumber } from './flags.js';
import { withGameFlags } from './game-flags.js';
import { reserveOutput } from './output.js';
import type { GameFlags } from './runs/game.js';
import type { PlaySettings } from './runs/terminal-game.js';

async function play(agent: string, flags: GameFlags & PlaySettings): Promise<void> {
  const print = reserveOutput();
  const [{ withGame }, { playInTerminal }] = await Promise.all([
    import('./runs/game.js'),
    import('./runs/terminal-game.js'),
  ]);
  await withGame([agent], flags, (game) => playInTerminal(game, flags, print));
}

export function addPlay(program: Command): void {
  const command = program
    .command('play')
    .description('Play a game against an agent, in the terminal')
    .argument('<agent>', "an agent's file, a run folder, a bot's module (FILE or FILE#EXPORT), or random")
    .option('--seat <n>', 'which player you are, counting from 0', wholeNumber(0, 63), 0);
  withGameFlags(command, 'the agent').action(play);
}
