import { allInOrder, isPromise, type MaybePromise } from '../core/promise.js';
import { messageOf } from '../core/text.js';
import type { Info } from '../env/env.js';
import { type MaskWriter, maskWriterFor, readValue, type Writer, writerFor } from '../env/flat.js';
import { maskSize } from '../env/spaces.js';
import {
  assertTurnResult,
  assertTurnStart,
  MAX_MOVES,
  NEVER_ENDS,
  type TurnEnv,
  type TurnStart,
} from '../env/turn-env.js';
import type { VectorEnv } from '../env/vector-env.js';

/** One game in progress, with the turn of the player to move checked and flattened. */
export class Table {
  player = 0;
  /** The observation and `info` as the game gave them. The game may reuse both. */
  turn: { observation: unknown; info?: Info } = { observation: undefined };
  readonly observation: Float32Array;
  readonly mask: Float32Array;
  /** The move to make next, flat. */
  readonly action: Float32Array;
  /** What each player earned by the last move, and in the game so far. */
  rewards: ArrayLike<number> = [];
  readonly returns: Float64Array;
  seed = 0;
  moves = 0;
  isOver = true;
  private readonly writeObservation: Writer;
  private readonly writeMask: MaskWriter;

  /** A game is cut off after `limit` moves. */
  constructor(
    readonly game: TurnEnv,
    readonly name: string,
    private readonly limit: number | undefined,
  ) {
    const { observationSpace, actionSpace, players } = game;
    this.observation = new Float32Array(observationSpace.size);
    this.mask = new Float32Array(maskSize(actionSpace));
    this.action = new Float32Array(actionSpace.size);
    this.returns = new Float64Array(players);
    this.writeObservation = writerFor(observationSpace, 'observation');
    this.writeMask = maskWriterFor(actionSpace, 'info.actionMask');
  }

  reset(seed: number): MaybePromise<void> {
    this.seed = seed;
    this.moves = 0;
    this.returns.fill(0);
    const result = this.game.reset({ seed });
    return isPromise(result) ? result.then((value) => this.read(value)) : this.read(result);
  }

  /** Makes the move in `action`. */
  move(): MaybePromise<void> {
    this.moves++;
    const result = this.game.step(readValue(this.game.actionSpace, this.action, 0));
    return isPromise(result) ? result.then((value) => this.read(value)) : this.read(result);
  }

  private read(result: unknown): void {
    const { game, moves } = this;
    try {
      if (moves === 0) {
        assertTurnStart(result, game.players);
        this.isOver = false;
      } else {
        assertTurnResult(result, game.players);
        this.rewards = result.rewards;
        for (let player = 0; player < game.players; player++) this.returns[player] += result.rewards[player];
        this.isOver = Boolean(result.terminated || result.truncated) || moves === this.limit;
      }
      this.turn = result;
      if (!this.isOver) this.readTurn(result);
    } catch (error) {
      const when = moves === 0 ? 'at reset' : `at move ${moves} of a game`;
      throw new TypeError(`${this.name}, ${when}: ${messageOf(error)}`);
    }
  }

  private readTurn({ player, observation, info }: TurnStart<unknown>): void {
    if (this.moves === MAX_MOVES && this.limit === undefined) throw new Error(NEVER_ENDS);
    this.player = player;
    this.writeObservation(observation, this.observation, 0);
    try {
      this.writeMask(info?.actionMask, this.mask, 0);
    } catch (error) {
      throw new Error(`player ${player} is to move, and ${messageOf(error)}`);
    }
  }
}

/** A table for each copy of a game. Throws if the environment is not one. `owner` starts an error's message. */
export function tablesOf(owner: string, env: VectorEnv): Table[] {
  const games = env.games?.();
  if (!games) {
    const advice = env.possibleAgents
      ? 'its agents are not rivals with the same spaces. Use a multi-agent algorithm, such as IPPO'
      : 'it has one player. Use trainOnPolicy or trainOffPolicy, and evaluate. A TurnEnv has players, and its reset() gives a player';
    throw new TypeError(`${owner}: ${env.name} is not a TurnEnv, and ${advice}`);
  }
  if (env.frames)
    throw new TypeError(`${owner}: frameStack does not apply to a game. Put its history in the observation`);
  // A step of a ParallelEnv is a move of each agent.
  const limit = env.maxEpisodeSteps && env.maxEpisodeSteps * (env.possibleAgents?.length ?? 1);
  return games.map((game) => new Table(game, env.name, limit));
}

/** Runs `work` on each item. The calls that return a promise run concurrently. */
export function onEach<T>(items: readonly T[], work: (item: T) => MaybePromise<void>): MaybePromise<void> {
  const pending: Promise<void>[] = [];
  try {
    for (const item of items) {
      const result = work(item);
      if (result !== undefined) pending.push(result);
    }
  } catch (error) {
    if (pending.length === 0) throw error;
    pending.push(Promise.reject(error));
  }
  return pending.length > 0 ? allInOrder(pending).then(() => undefined) : undefined;
}
