import { withOrigin } from '../../src/core/built-in.js';
import { count, isRecord, parseOptions, whole, z } from '../../src/core/options.js';
import { show } from '../../src/core/text.js';
import { Dataset } from '../../src/data/text/dataset.js';
import { EnvironmentDied } from '../../src/env/env.js';
import { Method, PythonChild, PythonTimeout } from './child.js';

export interface ReasoningTaskOptions {
  /** The number of training questions. Default 500. */
  trainSize?: number;
  /** The number of test questions. Default 200. */
  testSize?: number;
  /** The dataset's seed in Python. Default 0. */
  seed?: number;
  /** The task's configuration, by its Python names. */
  options?: Record<string, unknown>;
  /** Seconds that the scorer may take for one completion. Default 10. */
  scoreTimeout?: number;
}

/** `answer` is empty if the task has no single one. `entry` tells the scorer which question this is. */
export type ReasoningTaskRow = { question: string; answer: string; entry: number };

export interface ReasoningTask {
  trainDataset: Dataset<ReasoningTaskRow>;
  testDataset: Dataset<ReasoningTaskRow>;
  /** The task's own score, from 0 to 1, of the last `<answer>` tag or else the whole completion. */
  rewardFn: (completion: string, answer: unknown, question: unknown, row?: unknown) => Promise<number>;
}

const OWNER = 'loadReasoningTask';
const ATTEMPTS = 3;

const schema = z.strictObject({
  trainSize: count.max(100_000).default(500),
  testSize: count.max(100_000).default(200),
  seed: whole.default(0),
  options: z
    .record(z.string(), z.unknown())
    .refine(
      (given) => !('seed' in given || 'size' in given),
      'must leave size and seed to trainSize, testSize and seed',
    )
    .default({}),
  scoreTimeout: z.number().positive().max(86_400).default(10),
});

/** Calls run one at a time, so that a completion which hangs or crashes its scorer fails no other call. */
let queue: Promise<unknown> = Promise.resolve();

/**
 * Returns a function that calls a task in Python. If the child process has died, the task is opened again in a new one.
 */
function remoteTask(request: object): <T>(method: number, argument: unknown, seconds?: number) => Promise<T> {
  let child: PythonChild | undefined;
  let objectId = 0;
  const call = async <T>(method: number, argument: unknown, seconds?: number): Promise<T> => {
    for (let attempts = 1; ; attempts++) {
      try {
        if (!child || child.failure) {
          const started = PythonChild.get();
          [objectId] = await started.open(request);
          child = started;
        }
        const answer = child.call<T>(objectId, method, argument);
        return await (seconds === undefined ? answer : child.withTimeout(seconds, 'scoring a completion', answer));
      } catch (error) {
        if (!(error instanceof EnvironmentDied) || error instanceof PythonTimeout || attempts === ATTEMPTS) throw error;
      }
    }
  };
  return <T>(method: number, argument: unknown, seconds?: number) => {
    const result = queue.then(() => call<T>(method, argument, seconds));
    queue = result.catch(() => undefined);
    return result;
  };
}

/** Generates a task of Python's reasoning-gym: distinct questions for training and for testing, and its scorer. */
export async function loadReasoningTask(name: string, settings: ReasoningTaskOptions = {}): Promise<ReasoningTask> {
  parseOptions(OWNER, z.object({ name: z.string() }), { name });
  const { trainSize, testSize, seed, options, scoreTimeout } = parseOptions(OWNER, schema, settings);
  const size = trainSize + testSize;
  const call = remoteTask({ kind: 'reasoning', name, options, seed, size });
  const entries = await call<[question: string, answer: string, pickled: Uint8Array][]>(Method.rows, size);
  if (entries.length < size) {
    throw new RangeError(
      `${OWNER}: ${name} gave ${entries.length} distinct questions, and trainSize and testSize ask for ${size}. ` +
        "Lower them or widen the task's options.",
    );
  }
  const rows = entries.map(([question, answer], entry) => ({ question, answer, entry }));
  const byQuestion = new Map<unknown, number>(rows.map(({ question, entry }) => [question, entry]));
  const task: ReasoningTask = {
    trainDataset: new Dataset(rows.slice(testSize)),
    testDataset: new Dataset(rows.slice(0, testSize)),
    async rewardFn(completion, _answer, question, row) {
      if (typeof completion !== 'string') {
        throw new TypeError(`${name}'s rewardFn: the completion must be a string, got ${show(completion)}.`);
      }
      // If the user has reworded the question, the row's `entry` still identifies it.
      const entry = entries[byQuestion.get(question) ?? (isRecord(row) ? Number(row.entry) : -1)];
      if (!entry) throw new TypeError(`${name}'s rewardFn: ${show(question)} is not one of its questions.`);
      return call<number>(Method.score, [completion, entry[2]], scoreTimeout);
    },
  };
  // A worker generates the entries itself, since unpickling ones from Redis could run code.
  const args = [name, { trainSize, testSize, seed, options, scoreTimeout }];
  withOrigin(task.rewardFn, { module: import.meta.url, exportName: OWNER, made: { args, field: 'rewardFn' } });
  return task;
}
