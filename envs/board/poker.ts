// Kuhn and Leduc poker for two players. Actions and observations are OpenSpiel's, with its information-state tensors.
import { parseOptions, z } from '../../src/core/options.js';
import { freshSeed, Random } from '../../src/core/random.js';
import { show } from '../../src/core/text.js';
import { Box, Discrete } from '../../src/env/spaces.js';
import type { TurnEnv, TurnResult } from '../../src/env/turn-env.js';

/** `cards` are each player's, and then the public one. */
interface Hand {
  cards: number[];
  moves: number[];
}

/** What follows from a hand's moves. `winner` is there once the hand is over, and -1 for a tie. */
interface Position {
  player: number;
  legal: number[];
  /** What each player has put in the pot. */
  stakes: number[];
  winner?: number;
}

abstract class Poker implements TurnEnv<Float32Array, number> {
  readonly players = 2;
  readonly hiddenInformation = true;
  readonly observationSpace: Box;
  readonly actionSpace: Discrete;
  protected hand: Hand = { cards: [0, 1, 2], moves: [] };
  private readonly observation: Float32Array;

  constructor(
    private readonly rules: { name: string; deck: number; size: number; moves: readonly string[] },
    options: unknown,
  ) {
    parseOptions(`${rules.name} options`, z.strictObject({}), options ?? {});
    this.observationSpace = new Box({ low: 0, high: 1, shape: [rules.size] });
    this.actionSpace = new Discrete(rules.moves.length);
    this.observation = new Float32Array(rules.size);
  }

  reset({ seed = freshSeed() }: { seed?: number } = {}): TurnResult<Float32Array> {
    const deck = Array.from({ length: this.rules.deck }, (_, card) => card);
    const random = new Random(seed);
    this.hand = { cards: [0, 1, 2].map(() => deck.splice(random.integer(deck.length), 1)[0]), moves: [] };
    return this.turn();
  }

  step(action: number): TurnResult<Float32Array> {
    const { legal, winner } = this.position();
    if (winner !== undefined) throw new Error(`${this.rules.name}: the game is over. Call reset()`);
    if (!Number.isInteger(action) || !legal[action])
      throw new RangeError(`${this.rules.name}: ${show(action)} is not a legal move`);
    this.hand.moves.push(action);
    return this.turn();
  }

  getState(): unknown {
    return { cards: [...this.hand.cards], moves: [...this.hand.moves] };
  }

  setState(state: unknown): void {
    const { cards, moves } = state as Hand;
    this.hand = { cards: [...cards], moves: [...moves] };
  }

  /** What the player to move sees, and at the end both cards. */
  render(): string {
    const { player, stakes, winner } = this.position();
    const { moves: names, deck } = this.rules;
    const nameOf = (card: number): string => 'JQK'[Math.floor((3 * card) / deck)];
    const cards = [0, 1].map((seat) => (seat === player || winner !== undefined ? nameOf(this.hand.cards[seat]) : '?'));
    return [
      ...cards.map((card, seat) => `player ${seat}: ${card}, stake ${stakes[seat]}`),
      ...(this.showsPublicCard() ? [`public card: ${nameOf(this.hand.cards[2])}`] : []),
      `so far: ${this.hand.moves.map((move) => names[move]).join(', ') || 'no move'}`,
      `(${names.map((name, move) => `${move} ${name}`).join(', ')})`,
    ].join('\n');
  }

  protected abstract position(): Position;
  /** Sets the flags that follow those of the player and of its card. */
  protected abstract observePublic(flags: Float32Array): void;
  protected abstract showsPublicCard(): boolean;

  private turn(): TurnResult<Float32Array> {
    const { player, legal, stakes, winner } = this.position();
    const observation = this.observation.fill(0);
    observation[player] = observation[2 + this.hand.cards[player]] = 1;
    this.observePublic(observation.subarray(2 + this.rules.deck));
    const won = winner === 0 ? stakes[1] : winner === 1 ? -stakes[0] : 0;
    const info = { actionMask: legal };
    return { player, observation, rewards: [won, 0 - won], terminated: winner !== undefined, truncated: false, info };
  }
}

const BET = 1;

/** Three cards, an ante of 1, and at most one bet of 1. */
export class KuhnPoker extends Poker {
  constructor(options?: object) {
    super({ name: 'KuhnPoker-v0', deck: 3, size: 11, moves: ['pass', 'bet'] }, options);
  }

  protected position(): Position {
    const { cards, moves } = this.hand;
    const stakes = [1, 1];
    for (const [turn, move] of moves.entries()) stakes[turn % 2] += move;
    const player = moves.length % 2;
    const isOver = moves.length === 3 || (moves.length === 2 && (moves[0] === BET || moves[1] !== BET));
    const winner = stakes[0] === stakes[1] ? Number(cards[1] > cards[0]) : player;
    return { player, legal: [1, 1], stakes, winner: isOver ? winner : undefined };
  }

  protected observePublic(flags: Float32Array): void {
    for (const [turn, move] of this.hand.moves.entries()) flags[2 * turn + move] = 1;
  }

  protected showsPublicCard(): boolean {
    return false;
  }
}

const [FOLD, CALL, RAISE] = [0, 1, 2];

/** Two suits of three ranks, an ante of 1, and two rounds with up to two raises each, of 2 and then of 4. A pair wins. */
export class LeducPoker extends Poker {
  constructor(options?: object) {
    super({ name: 'LeducPoker-v0', deck: 6, size: 30, moves: ['fold', 'call', 'raise'] }, options);
  }

  protected position(): Position {
    const { cards, moves } = this.hand;
    const stakes = [1, 1];
    const second = this.secondRound();
    let [player, raises] = [0, 0];
    for (const [turn, move] of moves.entries()) {
      if (move !== FOLD) stakes[player] = stakes[1 - player] + (move === RAISE ? (turn < second ? 2 : 4) : 0);
      [player, raises] = turn + 1 === second ? [0, 0] : [1 - player, raises + Number(move === RAISE)];
    }
    const legal = [Number(stakes[0] !== stakes[1]), 1, Number(raises < 2)];
    if (moves.at(-1) === FOLD) return { player, legal, stakes, winner: player };
    if (moves.length < second + 2 || moves.at(-1) !== CALL) return { player, legal, stakes };
    const [first, other] = [0, 1].map((seat) => (cards[seat] >> 1 === cards[2] >> 1 ? 3 : cards[seat] >> 1));
    return { player, legal, stakes, winner: first === other ? -1 : Number(other > first) };
  }

  protected observePublic(flags: Float32Array): void {
    const second = this.secondRound();
    if (this.showsPublicCard()) flags[this.hand.cards[2]] = 1;
    for (const [turn, move] of this.hand.moves.entries())
      if (move !== FOLD) flags[6 + 2 * (turn < second ? turn : 4 + turn - second) + move - CALL] = 1;
  }

  protected showsPublicCard(): boolean {
    return this.secondRound() < Infinity;
  }

  /** The number of moves in the first round, or Infinity while it lasts. Any call but an opening one ends a round. */
  private secondRound(): number {
    return this.hand.moves.indexOf(CALL, 1) + 1 || Infinity;
  }
}
