// The flags that `finch match` and `finch play` share.
import type { Command } from 'commander';
import { wholeNumber } from './flags.js';
import { withOwnCodeFlags } from './own-code.js';

/** `searcher` names the player that `--simulations` applies to. */
export function withGameFlags(command: Command, searcher: string): Command {
  return withOwnCodeFlags(
    command
      .option('--env <id>', "the game, or its module's path (default: the first agent's own)")
      .option(
        '--seed <s>',
        'the same seed gives the same games',
        wholeNumber(Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER),
      )
      .option(
        '--simulations <n>',
        `${searcher} searches, with this many simulations for each move`,
        wholeNumber(1, 1_000_000),
      )
      .option('--sample', 'agents sample their moves, as they always do in a game with hidden information'),
  );
}
