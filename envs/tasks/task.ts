import type { Random } from '../../src/core/random.js';

export type TaskRow = {
  question: string;
  /** A correct answer. Countdown may have others. */
  answer: string;
  /** Countdown and sorting: the numbers in the question. */
  numbers?: number[];
  /** Countdown: the number to make. */
  target?: number;
};

export interface TaskDefinition {
  /** A random question. `level` is the difficulty less 1. */
  draw(random: Random, level: number): TaskRow;
  /** Whether an answer is right. `text` is the part of a completion that holds its final answer. */
  isCorrect(text: string, row: TaskRow): boolean;
}

/** A whole number from `low` to `high`, both included. */
export function between(random: Random, low: number, high: number): number {
  return low + random.integer(high - low + 1);
}
