// Whoever chooses moves at a game's tables: an agent, a user's bot, or chance.
import { Actor } from '../agent/acting/actor.js';
import { groupsOf } from '../agent/acting/probabilities.js';
import type { Agent } from '../agent/agent.js';
import { isPromise, type MaybePromise } from '../core/promise.js';
import { type Random, SEED_LIMIT, stream } from '../core/random.js';
import { messageOf, show } from '../core/text.js';
import type { Info } from '../env/env.js';
import { type Writer, writerFor } from '../env/flat.js';
import { randomAction } from '../env/random-action.js';
import { leavesOf, maskSize } from '../env/spaces.js';
import type { TurnEnv } from '../env/turn-env.js';
import { onEach, type Table } from './table.js';

/** A player of your own. Draw any randomness from `random`. It may read `turn.game`, and must leave it as it was. */
export type BotFunction<O = never> = (
  observation: O,
  info: Info,
  random: Random,
  turn: { game: TurnEnv; player: number },
) => unknown;

/** @internal */
export interface Mover {
  /** Writes each table's next move into its `action`. */
  choose(tables: readonly Table[]): MaybePromise<void>;
}

/** @internal */
export function chooseAtRandom({ game, mask, action }: Table, random: Random): void {
  randomAction(game.actionSpace, mask, action, 0, random);
}

/** @internal */
export function randomMover(random: Random): Mover {
  return { choose: (tables) => onEach(tables, (table) => chooseAtRandom(table, random)) };
}

/** @internal Chooses for all of its tables in one pass through the agent's networks. */
export class AgentMover implements Mover {
  /** What the algorithm's `act` returned on the last call, with a row for each table and perhaps more. */
  outputs: Actor['outputs'] = {};
  rows = 0;
  private readonly batches = new Map<number, { actor: Actor; observations: Float32Array; masks: Float32Array }>();

  constructor(
    private readonly agent: Agent,
    private readonly deterministic: boolean,
  ) {}

  static assertCanPlay(owner: string, { learner }: Agent<unknown>): void {
    if (learner.isRecurrent)
      throw new TypeError(`${owner}: a recurrent agent can't play in turns. Put the game's history in the observation`);
  }

  choose(tables: readonly Table[]): void {
    // Each number of rows needs a program, so only a few are used.
    this.rows = tables.length > 8 ? 8 * Math.ceil(tables.length / 8) : 2 ** Math.ceil(Math.log2(tables.length));
    if (this.rows > 64) this.rows = 2 ** Math.ceil(Math.log2(this.rows));
    const { actor, observations, masks } = this.batchOf(this.rows);
    for (const [row, { observation, mask }] of tables.entries()) {
      observations.set(observation, row * observation.length);
      masks.set(mask, row * mask.length);
    }
    const actions = actor.act(observations, masks, 0);
    for (const [row, { action }] of tables.entries())
      for (let i = 0; i < action.length; i++) action[i] = actions[row * action.length + i];
    this.outputs = actor.outputs;
  }

  private batchOf(rows: number) {
    const { learner, observationSpace, actionSpace } = this.agent;
    const batch = this.batches.get(rows) ?? {
      actor: new Actor(learner, rows, this.deterministic),
      observations: new Float32Array(rows * observationSpace.size),
      masks: new Float32Array(rows * maskSize(actionSpace)).fill(1),
    };
    this.batches.set(rows, batch);
    return batch;
  }
}

function isLegal({ game, action, mask }: Table): boolean {
  let [at, start] = [0, 0];
  for (const leaf of leavesOf(game.actionSpace)) {
    const choices = groupsOf(leaf);
    let first = start;
    for (const [i, count] of choices.entries()) {
      if (!mask[first + action[at + i]]) return false;
      first += count;
    }
    for (let i = 0; leaf.kind === 'MultiBinary' && i < leaf.size; i++)
      if (action[at + i] > mask[start + i]) return false;
    at += leaf.size;
    start += maskSize(leaf);
  }
  return true;
}

/** @internal Each move has a random stream of its own, so that it matters neither where nor when a game is played. */
export function botMover(bot: BotFunction, name: string, random: Random): Mover {
  const seed = random.integer(SEED_LIMIT);
  let write: Writer | undefined;
  const take = (table: Table, action: unknown): void => {
    write ??= writerFor(table.game.actionSpace, 'its move');
    const where = `${table.name}, at move ${table.moves + 1} of a game: ${name}`;
    try {
      write(action, table.action, 0);
    } catch (error) {
      throw new TypeError(`${where} gave no move: ${messageOf(error)}`);
    }
    if (!isLegal(table))
      throw new RangeError(`${where} made the illegal move ${show(action)}. The mask was [${table.mask.join(', ')}]`);
  };
  return {
    choose: (tables) =>
      onEach(tables, (table) => {
        const { game, player, turn } = table;
        const own = stream(seed, table.seed, table.moves, player);
        const action = bot(turn.observation as never, turn.info ?? {}, own, { game, player });
        return isPromise(action) ? action.then((chosen) => take(table, chosen)) : take(table, action);
      }),
  };
}

/** @internal Lets each mover choose for the tables at which it is to move. */
export function chooseAll(tables: readonly Table[], moverAt: (table: Table) => Mover): MaybePromise<void> {
  const waiting = new Map<Mover, Table[]>();
  for (const table of tables) {
    const mover = moverAt(table);
    if (!waiting.get(mover)?.push(table)) waiting.set(mover, [table]);
  }
  return onEach([...waiting], ([mover, own]) => mover.choose(own));
}
