// One member's games in a generation: against itself, where every seat's moves are learned from, and against others.

import type { Agent } from '../agent/agent.js';
import { isPromise, type MaybePromise } from '../core/promise.js';
import { type Random, SEED_LIMIT } from '../core/random.js';
import { MeasureMeans, measuresIn } from '../env/measures.js';
import { MoveLog } from './move-log.js';
import { AgentMover, chooseAll, chooseAtRandom, type Mover } from './movers.js';
import { onEach, type Table } from './table.js';

export interface SelfPlaySettings {
  /** The share of the games that are played against an opponent, drawn from those given. */
  opponentShare: number;
  /** The share of the games in which all players make some random moves. They reach positions that good play never does. */
  noisyShare: number;
  /** What an on-policy member's learning rate is multiplied by. */
  lrScale: number;
}

/** The chance that a move of a noisy game is random. */
const NOISE = 0.25;

interface Seating {
  /** Undefined if the member takes every seat. */
  opponent: Mover | undefined;
  seat: number;
  isNoisy: boolean;
}

export class SelfPlay {
  readonly log: MoveLog;
  /** The games that have ended, and their moves. */
  games = 0;
  gameMoves = 0;
  readonly measures = new MeasureMeans();
  private readonly seatings = new Map<Table, Seating>();
  private readonly random: Random;
  private readonly learner: Mover;

  constructor(
    agent: Agent,
    private readonly tables: readonly Table[],
    private readonly opponents: readonly Mover[],
    readonly settings: SelfPlaySettings,
  ) {
    this.log = new MoveLog(tables);
    this.random = agent.learner.random;
    const mover = new AgentMover(agent, false);
    const { replay } = agent.state;
    this.learner = {
      choose: (own) => {
        mover.choose(own);
        for (const [row, table] of own.entries()) {
          const isRandom = this.addNoise(table, replay?.epsilon);
          // An on-policy learner can't learn from a move that its policy did not make.
          this.log.add(table, mover, row, isRandom && !replay);
        }
      },
    };
  }

  start(): MaybePromise<void> {
    return onEach(this.tables, (table) => this.newGame(table));
  }

  /** Makes one move at every table. */
  async round(): Promise<void> {
    const { tables } = this;
    const others = tables.filter((table) => this.moverAt(table) !== this.learner);
    const choosing = chooseAll(tables, (table) => this.moverAt(table));
    if (isPromise(choosing)) await choosing;
    for (const table of others) this.addNoise(table);
    const moving = onEach(tables, (table) => table.move());
    if (isPromise(moving)) await moving;
    const starting = onEach(tables, (table) => {
      this.log.afterMove(table);
      if (!table.isOver) return undefined;
      this.games++;
      this.measures.add(measuresIn(table.turn.info));
      this.gameMoves += table.moves;
      return this.newGame(table);
    });
    if (isPromise(starting)) await starting;
  }

  private moverAt(table: Table): Mover {
    const { opponent, seat } = this.seatings.get(table) as Seating;
    return opponent && table.player !== seat ? opponent : this.learner;
  }

  /** Replaces the table's chosen move with a random one, by chance. Returns whether it did. */
  private addNoise(table: Table, epsilon = 0): boolean {
    const chance = Math.max(epsilon, this.seatings.get(table)?.isNoisy ? NOISE : 0);
    if (chance === 0 || this.random.uniform() >= chance) return false;
    chooseAtRandom(table, this.random);
    return true;
  }

  private newGame(table: Table): MaybePromise<void> {
    const { random, opponents, settings } = this;
    this.seatings.set(table, {
      opponent: random.uniform() < settings.opponentShare ? random.pick(opponents) : undefined,
      seat: random.integer(table.game.players),
      isNoisy: random.uniform() < settings.noisyShare,
    });
    return table.reset(random.integer(SEED_LIMIT));
  }
}
