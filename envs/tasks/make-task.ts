import { withOrigin } from '../../src/core/built-in.js';
import { count, parseOptions, seedSchema, z } from '../../src/core/options.js';
import { stream } from '../../src/core/random.js';
import { show, suggest } from '../../src/core/text.js';
import { isRow } from '../../src/data/text/columns.js';
import { Dataset } from '../../src/data/text/dataset.js';
import { arithmetic } from './arithmetic.js';
import { countdown } from './countdown.js';
import { finalText } from './final-answer.js';
import { letterCounting } from './letter-counting.js';
import { sorting } from './sorting.js';
import type { TaskRow } from './task.js';

export type { TaskRow };

const TASKS = { arithmetic, countdown, 'letter-counting': letterCounting, sorting };

export type TaskName = keyof typeof TASKS;
/** @internal */
export const TASK_NAMES = Object.keys(TASKS) as TaskName[];

export interface TaskOptions {
  /** From 1 to 5. Default 1. */
  difficulty?: number;
  /** The number of training questions. Default 500. */
  trainSize?: number;
  /** The number of test questions, which do not depend on `trainSize`. Default 200. */
  testSize?: number;
  /** Default 0. */
  seed?: number;
}

export interface Task {
  trainDataset: Dataset<TaskRow>;
  testDataset: Dataset<TaskRow>;
  /** 1 if the completion's final answer is correct, and otherwise 0. Countdown needs `row`. */
  rewardFn: (completion: string, answer: unknown, question?: unknown, row?: unknown) => number;
}

const schema = z.strictObject({
  difficulty: count.max(5).default(1),
  trainSize: count.max(100_000).default(500),
  testSize: count.max(100_000).default(200),
  seed: seedSchema.default(0),
});

/**
 * Draws up to `size` rows with distinct questions. It gives up after a long run of repeats, as none is likely to be
 * left.
 */
function distinctRows(draw: () => TaskRow, size: number): TaskRow[] {
  const rows = new Map<string, TaskRow>();
  for (let repeats = 0; rows.size < size && repeats < 1000 + 30 * rows.size; repeats++) {
    const row = draw();
    if (rows.has(row.question)) continue;
    rows.set(row.question, row);
    repeats = 0;
  }
  return [...rows.values()];
}

/**
 * Generates a reasoning task: distinct questions for training and for testing, and the function that scores answers.
 */
export function makeTask(name: TaskName, options: TaskOptions = {}): Task {
  if (!Object.hasOwn(TASKS, name)) {
    throw new TypeError(`makeTask: there is no task ${show(name)}. ${suggest(String(name), TASK_NAMES)}`);
  }
  const task = TASKS[name];
  const { difficulty, trainSize, testSize, seed } = parseOptions('makeTask', schema, options);
  const random = stream(seed, 'task', name, difficulty);
  const size = trainSize + testSize;
  const rows = distinctRows(() => task.draw(random, difficulty - 1), size);
  if (rows.length < size) {
    throw new RangeError(
      `makeTask: ${name} has ${rows.length} distinct questions at difficulty ${difficulty}, and trainSize and ` +
        `testSize ask for ${size}. Lower them or raise the difficulty.`,
    );
  }
  const train = rows.slice(testSize);
  // The rows are shuffled, because the likelier questions were drawn first.
  random.shuffle(train);
  const result: Task = {
    trainDataset: new Dataset(train),
    testDataset: new Dataset(rows.slice(0, testSize)),
    rewardFn(completion, answer, question, row) {
      if (typeof completion !== 'string') {
        throw new TypeError(`${name}'s rewardFn: the completion must be a string, got ${show(completion)}.`);
      }
      const asked = typeof question === 'string' ? question : '';
      const full = { ...(isRow(row) ? row : {}), question: asked, answer: String(answer) };
      return Number(task.isCorrect(finalText(completion, asked), full));
    },
  };
  // Scoring does not depend on the rows, so a worker that rebuilds the function draws as few as it can.
  const args = [name, { trainSize: 1, testSize: 1 }];
  withOrigin(result.rewardFn, { module: import.meta.url, exportName: 'makeTask', made: { args, field: 'rewardFn' } });
  return result;
}
