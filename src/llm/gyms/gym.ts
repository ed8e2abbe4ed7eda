import type { Hyperparameters } from '../../agent/algorithm/hyperparameters.js';
import type { LlmKind } from '../../agent/algorithm/llm-hyperparameters.js';
import { platform } from '../../core/platform.js';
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

/** @internal Scores an agent outside a run, as a student whose job never ends. */
export async function evaluateOnGym(
  course: PreparedGym,
  { learner, id, state }: LlmAgent<unknown>,
  device: Device,
): Promise<LlmEvaluation> {
  const { signal } = new AbortController();
  platform.get().allowManyListeners(signal);
  const { fitness, metrics, samples } = await learner.onDevice(device, (policy) =>
    course.session({ policy, id, hp: state.hp, signal }).evaluate(),
  );
  return { fitness, metrics, samples };
}
