// One game between a person at the terminal and a player who takes all the other seats.
import { createInterface } from 'node:readline';
import type { Agent } from '../../src/agent/agent.js';
import { freshSeed, SEED_LIMIT, stream } from '../../src/core/random.js';
import { parseJson, printable } from '../../src/core/text.js';
import { readValue } from '../../src/env/flat.js';
import { AgentMover, botMover } from '../../src/games/movers.js';
import type { Table } from '../../src/games/table.js';
import { EXIT, UsageError } from '../exit.js';
import { printStatus, rounded } from '../output.js';
import type { Game } from './game.js';

export interface PlaySettings {
  seat: number;
  seed?: number;
  sample?: boolean;
}

type Print = (text: string) => void;

const asJson = (value: unknown): string =>
  JSON.stringify(value, (_, part) => (ArrayBuffer.isView(part) ? Array.from(part as Float32Array) : part));

/** The lines that the person types. `ask` gives undefined after Ctrl-D or Ctrl-C. */
function openInput(): { ask(): Promise<string | undefined>; close(): void } {
  const isTerminal = Boolean(process.stdin.isTTY);
  const reader = createInterface({ input: process.stdin, output: isTerminal ? process.stderr : undefined });
  const lines = reader[Symbol.asyncIterator]();
  let [isOpen, isInterrupted] = [true, false];
  const interrupt = (): void => {
    isInterrupted = true;
    process.exitCode = EXIT.interrupted;
    reader.close();
  };
  reader.on('SIGINT', interrupt).on('close', () => {
    isOpen = false;
  });
  process.once('SIGINT', interrupt);
  return {
    async ask() {
      if (isInterrupted) return undefined;
      if (isTerminal && isOpen) reader.prompt();
      const { value } = await lines.next();
      if (isTerminal && value === undefined) process.stderr.write('\n');
      return value;
    },
    close() {
      process.off('SIGINT', interrupt);
      reader.close();
    },
  };
}

/** What `render()` gives, if that is text. */
async function pictureOf({ game }: Table): Promise<string | undefined> {
  const frame = await game.render?.();
  return typeof frame === 'string' ? printable(frame) : undefined;
}

function choicesAt({ game: { actionSpace }, mask }: Table): string {
  if (actionSpace.kind === 'Discrete') return [...mask.keys()].filter((move) => mask[move]).join(' ');
  return `JSON for ${actionSpace}${mask.includes(0) ? `, with the mask ${asJson(mask)}` : ''}`;
}

/** Asks until the person gives a legal move, which goes into the table's `action`. False if they left. */
async function askForMove(table: Table, ask: () => Promise<string | undefined>, print: Print): Promise<boolean> {
  print(`\n${(await pictureOf(table)) ?? `You observe ${printable(asJson(table.turn.observation))}`}`);
  for (;;) {
    print(`Your move (${choicesAt(table)}):`);
    const line = await ask();
    if (line === undefined) return false;
    try {
      await botMover(() => parseJson(line), 'you', stream(0, 'unused')).choose([table]);
      return true;
    } catch {
      if (line.trim() !== '') print(`${printable(JSON.stringify(line.slice(0, 80)))} is not a legal move.`);
    }
  }
}

function outcomeOf({ returns }: Table, seat: number): string {
  const lead = returns[seat] - Math.max(...returns.filter((_, player) => player !== seat));
  return `${lead > 0 ? 'You win' : lead < 0 ? 'You lose' : 'A draw'}. Your return is ${rounded(returns[seat])}.`;
}

/** The game is shown only on the person's turn and at its end, since `render()` shows what the player to move sees. */
export async function playInTerminal(
  { table, players: [player] }: Game,
  settings: PlaySettings,
  print: Print,
): Promise<void> {
  const { seat, seed = freshSeed(), sample } = settings;
  const { game, name } = table;
  if (seat >= game.players)
    throw new UsageError(`--seat is ${seat}, but ${name} has the seats 0 to ${game.players - 1}`);
  const random = stream(seed, 'opponent');
  const opponent =
    typeof player === 'function'
      ? botMover(player, `the bot ${player.name}`, random)
      : new AgentMover(player.withStream(random) as Agent, !sample && !game.hiddenInformation);
  const input = openInput();
  try {
    printStatus(`${name}: you are player ${seat}. Ctrl-D or Ctrl-C ends the game`);
    await table.reset(stream(seed, 'games').integer(SEED_LIMIT));
    while (!table.isOver) {
      if (table.player !== seat) {
        await opponent.choose([table]);
        // Where something is hidden, a move may be too, such as a discard or a sealed bid.
        if (!game.hiddenInformation)
          print(`Player ${table.player} plays ${asJson(readValue(game.actionSpace, table.action, 0))}.`);
      } else if (!(await askForMove(table, input.ask, print))) return printStatus('the game was left unfinished');
      await table.move();
    }
    const picture = await pictureOf(table);
    print(`\n${picture === undefined ? '' : `${picture}\n`}${outcomeOf(table, seat)}`);
  } finally {
    input.close();
  }
}
