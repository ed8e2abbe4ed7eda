import { createHash } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Hyperparameters } from '../../agent/algorithm/hyperparameters.js';
import type { LlmKind } from '../../agent/algorithm/llm-hyperparameters.js';
import { count, matching, z } from '../../core/options.js';
import { stream } from '../../core/random.js';
import { toJson } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import type { Row } from '../../data/text/dataset.js';
import type { Device } from '../../engine/index.js';
import type { LlmAgent } from '../agent.js';
import type { LlmBatch } from '../examples.js';
import type { LanguageModel } from '../language-model.js';
import type { Policy } from '../learner.js';
import type { Excerpt } from './excerpts.js';
import type { FailureCounts } from './failures.js';

export interface GymSettings {
  model: LanguageModel;
  seed: number;
  evalRows: number;
  maxReward: number | undefined;
  /** False where only the held-out rows are needed. */
  training: boolean;
  /** True where the rows that are left out have been reported already. */
  quiet?: boolean;
}

/** A member, for the length of one job. */
export interface PolicyHandle {
  policy: Policy;
  id: number;
  hp: Hyperparameters;
  /** Fires when the job ends, however it does. */
  signal: AbortSignal;
  /** The counts from the member's earlier jobs of this generation. */
  failures?: FailureCounts;
}

/** A member's result on held-out rows. */
export interface LlmEvaluation {
  /** The mean reward, the share of pairs ranked rightly, or the mean log-probability of a token. */
  fitness: number;
  metrics: Record<string, number>;
  /** What the model answered, where it generates. */
  samples: { row: Row; completion: string; reward: number }[];
}

/** With the first few answers, where scoring generates any. */
export type EvalResult = LlmEvaluation & { excerpts?: Excerpt[] };

/** One member's way through a course. What it gives depends on nothing but the member and the iteration. */
export interface GymSession {
  /** The failed rewards and rollouts so far, where the gym runs users' code. */
  readonly failures?: FailureCounts;
  batch(iteration: number): Promise<{ batch: LlmBatch; metrics: Record<string, number> }>;
  evaluate(): Promise<EvalResult>;
  /** Answers the first few held-out rows, where scoring does not. */
  sampleAnswers?(): Promise<Excerpt[]>;
}

/** A gym, made ready for one model and one run. It lives on the calling thread, or on each of a cluster's. */
export interface PreparedGym {
  /** Iterations in one pass over the training rows. */
  readonly epochLength: number;
  /** Counts of rows, for the run's record. */
  readonly rows: Record<string, number>;
  /** Of the rows and their batches, which a resumed run must share. */
  readonly fingerprint: string;
  session(student: PolicyHandle): GymSession;
}

/** A gym's options, from which another machine builds the same: those that may hold code, and the others. */
export interface GymRecipe {
  type: 'ReasoningGym' | 'PreferenceGym' | 'SftGym' | 'RolloutGym';
  code: object;
  data: object;
}

export interface Gym {
  readonly kind: LlmKind;
  /** @internal */
  open(settings: GymSettings): Promise<PreparedGym>;
  /** @internal */
  recipe(): GymRecipe;
}

/** What every gym takes. */
export interface GymOptions<R> {
  trainDataset: Iterable<R>;
  /** Scores the members. */
  testDataset: Iterable<R>;
  /** Rows in an iteration. Default 8. */
  batchSize?: number;
  /** A limit on a prompt and its answer together, in tokens, below the model's own. */
  maxContextLength?: number;
}

const dataset = matching('an array of rows or a Dataset', (value) => value !== undefined);

export const gymSchema = z.strictObject({
  trainDataset: dataset,
  testDataset: dataset,
  batchSize: count.default(8),
  maxContextLength: count.optional(),
});

/** @internal Scores an agent outside a run, as a student whose job never ends. */
export async function evaluateOnGym(
  course: PreparedGym,
  { learner, id, state }: LlmAgent<unknown>,
  device: Device,
): Promise<LlmEvaluation> {
  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  const { fitness, metrics, samples } = await learner.onDevice(device, (policy) =>
    course.session({ policy, id, hp: state.hp, signal }).evaluate(),
  );
  return { fitness, metrics, samples };
}

export function contextOf({ contextLength }: LanguageModel, maxContextLength = Infinity): number {
  return Math.min(contextLength, maxContextLength);
}

function shuffled<T>(items: readonly T[], seed: number, ...labels: (string | number)[]): T[] {
  const copy = [...items];
  stream(seed, ...labels).shuffle(copy);
  return copy;
}

/** The rows of a course, each turned into an item, and the order in which every member sees them. */
export class DataLoader<Item> {
  readonly rows: Record<string, number> = {};
  /** The same seeded subset for every member and generation. */
  readonly test: Item[];
  readonly fingerprint: string;
  private readonly train: Item[];
  private order: { epoch: number; items: Item[] } | undefined;

  /** `itemOf` gives a row's item, or else completes the sentence "3 rows are left out, since …". */
  constructor(
    private readonly owner: string,
    private readonly gym: {
      trainDataset: readonly Row[];
      testDataset: readonly Row[];
      batchSize: number;
      shuffle?: boolean;
    },
    private readonly settings: GymSettings,
    itemOf: (row: Row, label: string) => Item | string,
  ) {
    this.train = settings.training ? this.itemsOf('trainDataset', itemOf) : [];
    const test = this.itemsOf('testDataset', itemOf);
    const chosen = new Set(shuffled(test, settings.seed, 'held out').slice(0, settings.evalRows));
    this.test = test.filter((item) => chosen.has(item));
    const hash = createHash('sha256').update(`${gym.batchSize} ${this.train.length} ${this.test.length}`);
    for (const rows of [gym.trainDataset, gym.testDataset]) for (const row of rows) hash.update(toJson(row));
    this.fingerprint = hash.digest('hex');
  }

  get epochLength(): number {
    return Math.ceil(this.train.length / this.gym.batchSize);
  }

  course(session: PreparedGym['session']): PreparedGym {
    const { epochLength, rows, fingerprint } = this;
    return { epochLength, rows, fingerprint, session };
  }

  /** Each pass has its own order, and ends with a shorter batch if the rows do not divide evenly. */
  batch(iteration: number): Item[] {
    const epoch = Math.floor(iteration / this.epochLength);
    if (this.order?.epoch !== epoch)
      this.order = {
        epoch,
        items: this.gym.shuffle === false ? this.train : shuffled(this.train, this.settings.seed, 'order', epoch),
      };
    const start = (iteration % this.epochLength) * this.gym.batchSize;
    return this.order.items.slice(start, start + this.gym.batchSize);
  }

  private itemsOf(name: 'trainDataset' | 'testDataset', itemOf: (row: Row, label: string) => Item | string): Item[] {
    const rows = this.gym[name];
    const items: Item[] = [];
    const leftOut = new Map<string, number[]>();
    for (const [index, row] of rows.entries()) {
      const item = itemOf(row, `row ${index + 1} of ${name}`);
      if (typeof item !== 'string') items.push(item);
      else if (leftOut.get(item)?.push(index) === undefined) leftOut.set(item, [index]);
    }
    if (items.length === 0)
      throw new RangeError(`${this.owner}: no row of ${name} can be used, since ${[...leftOut.keys()].join(', or ')}`);
    for (const [reason, indices] of this.settings.quiet ? [] : leftOut)
      warn(
        `${indices.length} of the ${rows.length} rows of ${name} are left out, since ${reason}. The first is row ${indices[0] + 1}`,
      );
    Object.assign(this.rows, { [name]: items.length, [`${name}LeftOut`]: rows.length - items.length });
    return items;
  }
}
