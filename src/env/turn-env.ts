import { isList } from '../core/arrays.js';
import { hasMethod, isRecord } from '../core/options.js';
import { isPromise, type MaybePromise } from '../core/promise.js';
import { show } from '../core/text.js';
import { assertEnv, assertStepResult, type Env, type Info, type ResetResult, type StepResult } from './env.js';
import { readResult } from './read-result.js';

/** Whose turn it is, and what that player sees. `info.actionMask` has that player's legal moves. */
export interface TurnStart<O> extends ResetResult<O> {
  /** Who moves next, counting from 0. It may be the same player again. */
  player: number;
}

export interface TurnResult<O> extends TurnStart<O> {
  /** What each player earned by this move. */
  rewards: ArrayLike<number>;
  terminated: boolean;
  truncated: boolean;
}

/** A game in which players move one at a time. The spaces are those of the player to move, and the same for all. */
export interface TurnEnv<O = unknown, A = unknown> extends Omit<Env, 'reset' | 'step'> {
  players: number;
  /** Whether the state holds something that a player can't see. Agents then sample their moves, and can't search. */
  hiddenInformation?: boolean;
  /** Starts a game. For repeatable runs, the seed and the moves must decide all that follows, chance included. */
  reset(options?: { seed?: number }): MaybePromise<TurnStart<O>>;
  step(action: A): MaybePromise<TurnResult<O>>;
  /** Draws all chance that is still to come from `seed`, and leaves the position as it is. A search calls it so as not to foresee a roll. */
  reseed?(seed: number): void;
}

const MAX_PLAYERS = 64;
/** @internal Where nothing limits a game's length, one that passes this many moves is taken never to end. */
export const MAX_MOVES = 10_000;
/** @internal */
export const NEVER_ENDS = 'the game has not ended, and perhaps never will. End it, or give makeEnv maxEpisodeSteps';

/** Whether an environment is a `TurnEnv`. An `Env` may have a field `players` too, so its reset has to show. */
export function takesTurns(env: unknown): MaybePromise<boolean> {
  if (!hasMethod(env, 'reset') || typeof (env as TurnEnv).players !== 'number' || 'possibleAgents' in (env as object))
    return false;
  const namesPlayer = (result: unknown): boolean => isRecord(result) && 'player' in result;
  const result = (env as TurnEnv).reset({ seed: 0 });
  return isPromise(result) ? result.then(namesPlayer) : namesPlayer(result);
}

function assertPlayer(method: string, { player }: Record<string, unknown>, players: number): void {
  if (!Number.isInteger(player) || (player as number) < 0 || (player as number) >= players)
    throw new RangeError(`${method}() gave the player ${show(player)}, but the players are 0 to ${players - 1}`);
}

export function assertTurnStart(result: unknown, players: number): asserts result is TurnStart<unknown> {
  if (!isRecord(result) || !('observation' in result))
    throw new TypeError(`reset() must return { player, observation, info? }, got ${show(result)}`);
  assertPlayer('reset', result, players);
}

/** Checks all of a move's result but the observation and the mask. After the last move, `player` may be anything. */
export function assertTurnResult(result: unknown, players: number): asserts result is TurnResult<unknown> {
  if (!isRecord(result))
    throw new TypeError(
      `step() must return { player, observation, rewards, terminated, truncated }, got ${show(result)}`,
    );
  const { rewards, terminated, truncated } = result;
  if (!isList(rewards) || rewards.length !== players)
    throw new TypeError(`step() must give rewards, with one for each of the ${players} players, got ${show(rewards)}`);
  for (let player = 0; player < players; player++) {
    if (typeof rewards[player] !== 'number' || !Number.isFinite(Math.fround(rewards[player] as number)))
      throw new RangeError(
        `step() gave player ${player} the reward ${show(rewards[player])}, which is not a finite number`,
      );
  }
  if (typeof terminated !== 'boolean' || typeof truncated !== 'boolean') assertStepResult({ ...result, reward: 0 });
  if (!terminated && !truncated) assertPlayer('step', result, players);
}

/**
 * A `TurnEnv` as an `Env` whose every step is one move, so that it can be vectorised and checked. The reward is the
 * mover's, and `info` gains `player` and `rewards`.
 */
export class EveryMoveEnv implements Env {
  readonly observationSpace: Env['observationSpace'];
  readonly actionSpace: Env['actionSpace'];
  readonly getState: Env['getState'];
  readonly setState: Env['setState'];
  readonly render: Env['render'];
  private player = 0;

  constructor(
    readonly game: TurnEnv,
    private readonly name: string,
  ) {
    assertEnv(game, name);
    const { players } = game;
    if (!Number.isInteger(players) || players < 2 || players > MAX_PLAYERS)
      throw new RangeError(`${name}.players must be a whole number from 2 to ${MAX_PLAYERS}, got ${show(players)}`);
    ({ observationSpace: this.observationSpace, actionSpace: this.actionSpace } = game);
    this.render = typeof game.render === 'function' ? game.render.bind(game) : undefined;
    if (!game.getState) return;
    this.getState = () => ({ player: this.player, inner: game.getState?.() });
    this.setState = (state) => {
      const { player, inner } = state as { player: number; inner: unknown };
      this.player = player;
      game.setState?.(inner);
    };
  }

  reset(options?: { seed?: number }): MaybePromise<ResetResult<unknown>> {
    return readResult(this.name, this.game.reset(options), (result) => {
      assertTurnStart(result, this.game.players);
      this.player = result.player;
      return { observation: result.observation, info: { ...result.info, player: result.player } };
    });
  }

  step(action: unknown): MaybePromise<StepResult<unknown>> {
    return readResult(this.name, (this.game as TurnEnv).step(action), (result) => {
      assertTurnResult(result, this.game.players);
      const { player, observation, rewards, terminated, truncated } = result;
      const reward = rewards[this.player];
      this.player = player;
      const info: Info = { ...result.info, player, rewards: Array.from(rewards) };
      return { observation, reward, terminated, truncated, info };
    });
  }

  close(): MaybePromise<void> {
    return this.game.close?.();
  }
}
