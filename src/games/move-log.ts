// A learner's moves, from many games at once. A move's reward is all that its player earns until its next turn, so a
// move can be learned from only once that turn has come, or the game is over.
import type { Rollout } from '../buffers/rollout.js';
import type { Transitions } from '../buffers/store.js';
import { copyRow } from '../core/arrays.js';
import type { AgentMover } from './movers.js';
import type { Table } from './table.js';

/** In place of the index of a player's next move: its turn has not come yet, or the game ended before it did. */
const [WAITING, ENDED] = [-1, -2];
const NONE = -1;

/** Rows of one width, in an array that grows. */
class Column {
  values = new Float32Array(0);

  constructor(readonly width: number) {}

  set(index: number, from: Float32Array, row = 0): void {
    const { width } = this;
    if (this.values.length < (index + 1) * width) {
      const grown = new Float32Array(2 * (index + 1) * width);
      grown.set(this.values);
      this.values = grown;
    }
    copyRow(from, row * width, this.values, index * width, width);
  }

  gather(indices: readonly number[]): Float32Array {
    const { width, values } = this;
    const rows = new Float32Array(indices.length * width);
    for (let i = 0; i < indices.length; i++) copyRow(values, indices[i] * width, rows, i * width, width);
    return rows;
  }
}

export class MoveLog {
  private readonly observations: Column;
  private readonly masks: Column;
  private readonly actions: Column;
  private readonly outputs = new Map<string, Column>();
  private rewards: number[] = [];
  private next: number[] = [];
  /** True for a turn that is logged only as the state which the player's earlier move led to. */
  private isSkipped: boolean[] = [];
  /** For each table and player, the index of its latest move. */
  private readonly latest: Map<Table, number[]>;

  constructor(tables: readonly Table[]) {
    const [{ observation, mask, action, game }] = tables;
    [this.observations, this.masks, this.actions] = [observation, mask, action].map(({ length }) => new Column(length));
    this.latest = new Map(tables.map((table) => [table, new Array<number>(game.players).fill(NONE)]));
  }

  /** Logs the move that is about to be made at a table. It is row `row` of what `mover` chose, unless it is skipped. */
  add(table: Table, mover: Pick<AgentMover, 'outputs' | 'rows'>, row: number, isSkipped: boolean): void {
    const index = this.next.length;
    const latest = this.latest.get(table) as number[];
    if (latest[table.player] !== NONE) this.next[latest[table.player]] = index;
    latest[table.player] = index;
    this.observations.set(index, table.observation);
    this.masks.set(index, table.mask);
    this.actions.set(index, table.action);
    for (const name in mover.outputs) {
      if (!this.outputs.has(name)) this.outputs.set(name, new Column(mover.outputs[name].length / mover.rows));
      this.outputs.get(name)?.set(index, mover.outputs[name], row);
    }
    this.rewards.push(0);
    this.next.push(WAITING);
    this.isSkipped.push(isSkipped);
  }

  /** Hands out the rewards of the move that has just been made at a table, by any player. */
  afterMove(table: Table): void {
    const latest = this.latest.get(table) as number[];
    for (let player = 0; player < latest.length; player++) {
      if (latest[player] === NONE) continue;
      this.rewards[latest[player]] += table.rewards[player];
      if (!table.isOver) continue;
      this.next[latest[player]] = ENDED;
      latest[player] = NONE;
    }
  }

  /** Removes the finished moves, and gives them as the steps of one environment: each player's in turn. */
  takeRollout(): Rollout {
    const { order, ends } = this.finished();
    const cut = [...order.keys()].filter((row) => ends.truncated[row]);
    const rollout = {
      numEnvs: 1,
      ...ends,
      observations: this.observations.gather(order),
      actionMasks: this.masks.gather(order),
      outputs: Object.fromEntries([...this.outputs].map(([name, column]) => [name, column.gather(order)])),
      finalObservations: new Map(cut.map((row) => [row, this.observations.gather([this.next[order[row]]])])),
      lastObservations: this.observations.gather([0]),
    };
    this.keepWaiting();
    return rollout;
  }

  /** The same moves as `takeRollout` gives, for replay. */
  takeTransitions(): Transitions {
    const { order, ends } = this.finished();
    // Nothing is bootstrapped after the end of a game, so any observation serves there.
    const after = order.map((index) => (this.next[index] === ENDED ? index : this.next[index]));
    const transitions = {
      ...ends,
      observations: this.observations.gather(order),
      actions: this.actions.gather(order),
      actionMasks: this.masks.gather(order),
      nextObservations: this.observations.gather(after),
      nextActionMasks: this.masks.gather(after),
    };
    this.keepWaiting();
    return transitions;
  }

  /** The finished moves, with each followed by its player's next. Where that one is not finished, the run is truncated. */
  private finished() {
    const { next, isSkipped } = this;
    const isReady = next.map((after, index) => after !== WAITING && !isSkipped[index]);
    const order: number[] = [];
    for (let first = 0; first < next.length; first++) {
      for (let index = first; index >= 0 && isReady[index]; index = next[index]) {
        isReady[index] = false;
        order.push(index);
      }
    }
    const ends = {
      rewards: new Float32Array(order.length),
      terminated: new Uint8Array(order.length),
      truncated: new Uint8Array(order.length),
    };
    for (let row = 0; row < order.length; row++) {
      const after = next[order[row]];
      ends.rewards[row] = this.rewards[order[row]];
      ends.terminated[row] = Number(after === ENDED);
      ends.truncated[row] = Number(after !== ENDED && after !== order[row + 1]);
    }
    return { order, ends };
  }

  private keepWaiting(): void {
    const kept: number[] = [];
    for (const latest of this.latest.values())
      for (const [player, index] of latest.entries()) if (index !== NONE) latest[player] = kept.push(index) - 1;
    for (const column of [this.observations, this.masks, this.actions, ...this.outputs.values()])
      column.values.set(column.gather(kept));
    this.rewards = kept.map((index) => this.rewards[index]);
    this.isSkipped = kept.map((index) => this.isSkipped[index]);
    this.next = kept.map(() => WAITING);
  }
}
