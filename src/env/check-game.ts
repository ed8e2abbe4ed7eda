// The part of `checkEnv` for a `TurnEnv`. It plays whole games on the game itself, as training and matches do.
import { deepEqual } from '../core/equal.js';
import { sha256 } from '../core/platform.js';
import { SEED_LIMIT, stream } from '../core/random.js';
import { messageOf, show } from '../core/text.js';
import type { Info } from './env.js';
import { maskWriterFor, readValue, writerFor } from './flat.js';
import { randomAction } from './random-action.js';
import { maskSize } from './spaces.js';
import { assertTurnResult, assertTurnStart, MAX_MOVES, NEVER_ENDS, type TurnEnv } from './turn-env.js';

/** What a reset or a move gave. `seen` is a hash of the observation and the mask. */
interface Turn {
  player: number;
  seen: string;
  rewards: number[];
  ended: boolean;
}

/** A game's turns, of which the first is its reset, and the flat moves between them. */
interface GameRecord {
  seed: number;
  turns: Turn[];
  moves: Float32Array[];
}

interface GameCheck {
  name: string;
  steps: number;
  seed: number;
  /** The number of moves after which a game is cut off. */
  limit: number | undefined;
  /** Sees each flat observation on which a player moves. */
  inspect(observation: Float32Array, info: Info | undefined): void;
}

/** How many games have their states restored, and at how many of their moves. */
const [RESTORED_GAMES, RESTORED_MOVES] = [10, 8];

class CheckedGame {
  private readonly observation: Float32Array;
  private readonly mask: Float32Array;
  private readonly writeObservation;
  private readonly writeMask;

  constructor(
    readonly game: TurnEnv,
    private readonly check: GameCheck,
  ) {
    this.observation = new Float32Array(game.observationSpace.size);
    this.mask = new Float32Array(maskSize(game.actionSpace));
    this.writeObservation = writerFor(game.observationSpace, 'observation');
    this.writeMask = maskWriterFor(game.actionSpace, 'info.actionMask');
  }

  async reset(seed: number): Promise<Turn> {
    return this.read(await this.game.reset({ seed }), 0);
  }

  /** Makes the game's move number `count`, counting from 1. */
  async move(action: Float32Array, count: number): Promise<Turn> {
    return this.read(await this.game.step(readValue(this.game.actionSpace, action, 0)), count);
  }

  async playRandomly(seed: number): Promise<GameRecord> {
    const random = stream(seed, 'check');
    const { turns, moves }: GameRecord = { seed, turns: [await this.reset(seed)], moves: [] };
    while (!turns[moves.length].ended && moves.length !== this.check.limit) {
      const action = new Float32Array(this.game.actionSpace.size);
      randomAction(this.game.actionSpace, this.mask, action, 0, random);
      turns.push(await this.move(action, moves.push(action)));
    }
    return { seed, turns, moves };
  }

  /** Whether a record's moves from `start` to `end` give its turns again. A game that now refuses one does not. */
  async repeats({ turns, moves }: GameRecord, start: number, end = moves.length): Promise<boolean> {
    for (let i = start; i < end; i++)
      if (!deepEqual(await this.move(moves[i], i + 1).catch(() => undefined), turns[i + 1])) return false;
    return true;
  }

  private read(result: unknown, count: number): Turn {
    const { game, check, observation, mask } = this;
    try {
      let [rewards, ended]: [number[], boolean] = [[], false];
      if (count === 0) assertTurnStart(result, game.players);
      else {
        assertTurnResult(result, game.players);
        [rewards, ended] = [Array.from(result.rewards), Boolean(result.terminated || result.truncated)];
      }
      const isOver = ended || count === check.limit;
      if (!isOver && count === MAX_MOVES && check.limit === undefined) throw new Error(NEVER_ENDS);
      this.writeObservation(result.observation, observation, 0);
      try {
        this.writeMask(result.info?.actionMask, mask, 0, isOver);
      } catch (error) {
        throw isOver ? error : new Error(`player ${result.player} is to move, and ${messageOf(error)}`);
      }
      if (!isOver) check.inspect(observation, result.info);
      const seen = sha256.get()().update(observation).update(mask).digest('hex');
      return { player: ended ? -1 : result.player, seen, rewards, ended };
    } catch (error) {
      throw new TypeError(
        `${check.name}, ${count === 0 ? 'at reset' : `at move ${count} of a game`}: ${messageOf(error)}`,
      );
    }
  }
}

function warningsOf(records: readonly GameRecord[], players: number): string[] {
  const span = `in ${records.length} random ${records.length === 1 ? 'game' : 'games'}`;
  const movers = new Set(records.flatMap(({ turns }) => turns.slice(0, -1).map(({ player }) => player)));
  const paid = records.flatMap(({ turns }) => turns.map(({ rewards }) => rewards)).filter((each) => each.some(Boolean));
  const warnings: string[] = [];
  if (!records.some(({ turns }) => turns.at(-1)?.ended))
    warnings.push(`${span}, none ended before maxEpisodeSteps cut it off`);
  if (paid.length === 0) warnings.push(`${span}, every reward was 0`);
  else if (paid.every((rewards) => rewards.every((reward) => reward === rewards[0])))
    warnings.push(`${span}, all players got the same rewards, so every game counts as a draw`);
  for (let player = 0; player < players; player++) {
    if (!movers.has(player)) warnings.push(`${span}, player ${player} never moved`);
    if (paid.length > 0 && !paid.some((rewards) => rewards[player]))
      warnings.push(`${span}, player ${player} never got a reward other than 0`);
  }
  return warnings;
}

function copyOfState(game: TurnEnv, name: string): unknown {
  const state = game.getState?.();
  try {
    return structuredClone(state);
  } catch (cause) {
    throw new TypeError(`${name}: getState() must return plain data: ${messageOf(cause)}`, { cause });
  }
}

/**
 * Throws unless the state after `count` moves can be put back, both after the game's end and into another game. Returns
 * whether later moves changed the objects that `getState` gave or `setState` took.
 */
async function checkState(checked: CheckedGame, name: string, record: GameRecord, count: number): Promise<boolean> {
  const { game } = checked;
  await checked.reset(record.seed);
  await checked.repeats(record, 0, count);
  const saved = copyOfState(game, name);
  const given = game.getState?.();
  await checked.repeats(record, count);
  let isShared = !deepEqual(structuredClone(given), saved);
  for (const inAnotherGame of [false, true]) {
    if (inAnotherGame) await checked.reset((record.seed + 1) % SEED_LIMIT);
    const state = structuredClone(saved);
    game.setState?.(state);
    if (!(await checked.repeats(record, count)))
      throw new Error(
        `after setState(getState()) at move ${count} the game went on differently; the state must hold all that it depends on, such as the player to move and any random generator`,
      );
    isShared ||= !deepEqual(state, saved);
  }
  return isShared;
}

/**
 * Plays at least `steps` random moves, in whole games, and adds to `warnings`. Throws where the game breaks the
 * contract. Returns whether its seeds repeat.
 */
export async function checkGame(game: TurnEnv, check: GameCheck, warnings: string[]): Promise<boolean> {
  const { name, steps, seed } = check;
  if (game.hiddenInformation !== undefined && typeof game.hiddenInformation !== 'boolean')
    throw new TypeError(`${name}.hiddenInformation must be true or false, got ${show(game.hiddenInformation)}`);
  const checked = new CheckedGame(game, check);
  const seeds = stream(seed, 'games');
  const records: GameRecord[] = [];
  for (let moves = 0; moves < steps; moves += records[records.length - 1].moves.length)
    records.push(await checked.playRandomly(seeds.integer(SEED_LIMIT)));
  warnings.push(...warningsOf(records, game.players));

  for (const record of records)
    if (!deepEqual(await checked.reset(record.seed), record.turns[0]) || !(await checked.repeats(record, 0)))
      return false;

  let isShared = false;
  for (const record of game.getState ? records.slice(0, RESTORED_GAMES) : []) {
    const { length } = record.moves;
    for (let count = 0; count < length; count += Math.ceil(length / RESTORED_MOVES))
      if (await checkState(checked, name, record, count)) isShared = true;
  }
  if (isShared)
    warnings.push(
      'later moves changed a state that getState() gave or setState() took, which misleads a bot that looks ahead; copy it in both',
    );
  return true;
}
