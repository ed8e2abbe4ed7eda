import { type Agent, agentSchema } from '../agent/agent.js';
import { count, matching, parseOptions, seedSchema, whole, z } from '../core/options.js';
import { platform } from '../core/platform.js';
import type { MaybePromise } from '../core/promise.js';
import { freshSeed, type Random, SEED_LIMIT, stream } from '../core/random.js';
import { mean } from '../core/statistics.js';
import { warn } from '../core/warn.js';
import { type EnvLike, usingEnv } from '../env/build-env.js';
import { assertSameSpaces } from '../env/space-data.js';
import type { VectorEnv } from '../env/vector-env.js';
import { AgentMover, type BotFunction, botMover, chooseAll, type Mover, randomMover } from './movers.js';
import { onEach, type Table, tablesOf } from './table.js';

/** An agent, or a function that chooses a move. */
export type Bot<O = never> = Agent<unknown> | BotFunction<O>;

export interface MatchOptions {
  /** Default 100. The players move on by one seat in each game, and a round of seats shares its seed and its opening. */
  games?: number;
  /** Default: a fresh one. */
  seed?: number;
  /** How many of each game's first moves are random. Default 0. */
  openingMoves?: number;
  /** Whether agents make their likeliest move. Default: true, unless the game has `hiddenInformation`. */
  deterministic?: boolean;
}

/** A match from the first player's side. A game is won by the highest return, and drawn by a share of it. */
export interface MatchResult {
  wins: number;
  draws: number;
  losses: number;
  /** The share of the games that were won, a draw counting half. */
  score: number;
  /** Wilson's 95% interval for `score`. */
  interval: [number, number];
  /** The first player's mean return, which is what counts in a game such as poker. */
  meanReturn: number;
}

/** @internal A game to play: its seed, and who sits where. */
interface Fixture {
  seed: number;
  seats: readonly Mover[];
}

/** @internal */
interface PlayedGame {
  returns: number[];
  moves: number;
}

/** @internal Plays each fixture to its end. `pause` is called after each round of moves, and `onEnd` after each game. */
export async function playGames(
  tables: readonly Table[],
  fixtures: readonly Fixture[],
  {
    openingMoves = 0,
    pause,
    onEnd,
  }: { openingMoves?: number; pause(): MaybePromise<void>; onEnd?(table: Table): void },
): Promise<PlayedGame[]> {
  const played: PlayedGame[] = [];
  const running = new Map<Table, { index: number; opening: Mover | undefined }>();
  let next = 0;
  const start = (table: Table): MaybePromise<void> => {
    if (next === fixtures.length) return void running.delete(table);
    const { seed } = fixtures[next];
    running.set(table, { index: next++, opening: openingMoves > 0 ? randomMover(stream(seed, 'opening')) : undefined });
    return table.reset(seed);
  };
  const gameAt = (table: Table) => running.get(table) as { index: number; opening: Mover };
  await onEach(tables, start);
  while (running.size > 0) {
    const open = [...running.keys()];
    await chooseAll(open, (table) =>
      table.moves < openingMoves ? gameAt(table).opening : fixtures[gameAt(table).index].seats[table.player],
    );
    await onEach(open, (table) => table.move());
    const ended = open.filter(({ isOver }) => isOver);
    for (const table of ended) played[gameAt(table).index] = { returns: [...table.returns], moves: table.moves };
    for (const table of ended) onEnd?.(table);
    await onEach(ended, start);
    await pause();
  }
  return played;
}

/** @internal Games in which the first of `movers` takes each seat in turn. With too few movers, the last fills the rest. */
export function rotatingFixtures(movers: readonly Mover[], players: number, games: number, random: Random): Fixture[] {
  let seed = 0;
  return Array.from({ length: games }, (_, game) => {
    if (game % players === 0) seed = random.integer(SEED_LIMIT);
    const moverOf = (seat: number): Mover =>
      movers[Math.min(movers.length - 1, (seat + players - (game % players)) % players)];
    return { seed, seats: Array.from({ length: players }, (_, seat) => moverOf(seat)) };
  });
}

function wilsonInterval(score: number, games: number): [number, number] {
  const weight = 1.96 ** 2 / games;
  const radius = Math.sqrt(weight * (score * (1 - score) + weight / 4));
  const bound = (sign: number): number => Math.min(1, Math.max(0, (score + weight / 2 + sign * radius) / (1 + weight)));
  return [bound(-1), bound(1)];
}

/** @internal */
export const botSchema = matching<Bot>(
  'an agent, or a function (observation, info, random) that gives a move',
  (value) => typeof value === 'function' || agentSchema.safeParse(value).success,
);

const OWNER = 'playMatch';
const schema = z.strictObject({
  players: z.array(botSchema),
  games: count.max(10_000_000).default(100),
  seed: seedSchema.optional(),
  openingMoves: whole.default(0),
  deterministic: z.boolean().optional(),
});
/** How long a match may keep the thread before timers and signals get a turn. */
const PAUSE_MS = 50;

const latestMatches = new WeakMap<VectorEnv, Promise<unknown>>();

/** Matches on one environment wait for each other, since they play on its rows. */
function usingAlone<T>(env: EnvLike, use: (vector: VectorEnv) => Promise<T>): Promise<T> {
  return usingEnv(OWNER, env, (vector) => {
    const match = Promise.allSettled([latestMatches.get(vector)]).then(() => use(vector));
    latestMatches.set(vector, match);
    return match;
  });
}

/** Plays games between two players, or one for each seat. With two, the second takes all the other seats. */
export async function playMatch<O = never>(
  env: EnvLike,
  players: readonly Bot<O>[],
  options: MatchOptions = {},
): Promise<MatchResult> {
  const { games, seed = freshSeed(), openingMoves, ...rest } = parseOptions(OWNER, schema, { ...options, players });
  return usingAlone(env, async (vector) => {
    const tables = tablesOf(OWNER, vector);
    const [{ game }] = tables;
    if (players.length !== 2 && players.length !== game.players)
      throw new RangeError(`${OWNER}: ${vector.name} has ${game.players} seats, and got ${players.length} players`);
    const { deterministic = !game.hiddenInformation } = rest;
    const movers = rest.players.map((player, i): Mover => {
      const random = stream(seed, 'match', i);
      if (typeof player === 'function') return botMover(player, `the bot ${player.name || i}`, random);
      assertSameSpaces(`${OWNER}: player ${i}`, player, vector.name, game);
      AgentMover.assertCanPlay(`${OWNER}: player ${i}`, player);
      return new AgentMover(player.withStream(random) as Agent, deterministic);
    });
    let paused = performance.now();
    const pause = async (): Promise<void> => {
      if (performance.now() < paused + PAUSE_MS) return;
      await platform.get().nextTurn();
      paused = performance.now();
    };
    const fixtures = rotatingFixtures(movers, game.players, games, stream(seed, 'games'));
    const played = await playGames(tables, fixtures, { openingMoves, pause });
    const isRepeat = (each: PlayedGame, i: number): boolean =>
      String([each.moves, each.returns]) === String([played[i % game.players].moves, played[i % game.players].returns]);
    if (
      deterministic &&
      openingMoves === 0 &&
      games >= 10 * game.players &&
      movers.every((mover) => mover instanceof AgentMover) &&
      played.every(isRepeat)
    )
      warn(`${OWNER}: the agents repeated the same games. Give openingMoves, or deterministic: false`);
    return resultOf(played, game.players);
  });
}

function resultOf(played: readonly PlayedGame[], players: number): MatchResult {
  const own = played.map(({ returns }, game) => returns[game % players]);
  const signs = played.map(({ returns }, game) =>
    Math.sign(own[game] - Math.max(...returns.toSpliced(game % players, 1))),
  );
  const [wins, draws, losses] = [1, 0, -1].map((sign) => signs.filter((each) => each === sign).length);
  const score = (wins + draws / 2) / played.length;
  return { wins, draws, losses, score, interval: wilsonInterval(score, played.length), meanReturn: mean(own) };
}
