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

/** @internal What a run tells a gym when it opens it. */
export interface GymSettings {
  model: LanguageModel;
  seed: number;
  /** The date that the model's chat template has been given. */
  date?: string;
  /** How many of the test rows score the members. */
  evalRows: number;
  /** The reward at which an answer counts as correct, in the accuracy metrics. */
  maxReward: number | undefined;
  /** False where only the held-out rows are needed. */
  training: boolean;
  /** True where the warnings about unusable rows have been printed already. */
  quiet?: boolean;
}

/** @internal A gym's access to one member, for the length of one job. */
export interface PolicyHandle {
  policy: Policy;
  id: number;
  hp: Hyperparameters;
  /** Fires when the job ends, for any reason. */
  signal: AbortSignal;
  /** The failure counts from the member's earlier jobs in this generation. The session does not change this object. */
  failures?: FailureCounts;
}

/** A member's result on held-out rows. */
export interface LlmEvaluation {
  /**
   * By the kind of gym: the mean reward, the share of pairs ranked correctly, or the mean log-probability of a token.
   */
  fitness: number;
  metrics: Record<string, number>;
  /** What the model answered. Empty for gyms that do not generate. */
  samples: { row: Row; completion: string; reward: number }[];
}

/** @internal An evaluation, with the first few answers if scoring generates any. */
export type EvalResult = LlmEvaluation & { excerpts?: Excerpt[] };

/** @internal One member's use of a gym during one job. Its results depend only on the member and the iteration. */
export interface GymSession {
  /** The failed rewards and rollouts so far, where the gym runs users' code. */
  readonly failures?: FailureCounts;
  batch(iteration: number): Promise<{ batch: LlmBatch; metrics: Record<string, number> }>;
  evaluate(): Promise<EvalResult>;
  /** Answers the first few held-out rows. Only gyms whose `evaluate` generates nothing have it. */
  sampleAnswers?(): Promise<Excerpt[]>;
}

/**
 * @internal A gym that is prepared for one model and one run. It lives on the calling thread, or on each thread of a
 * cluster's workers.
 */
export interface PreparedGym {
  /** Iterations in one pass over the training rows. */
  readonly epochLength: number;
  /** Counts of rows, for the run's record. */
  readonly rows: Record<string, number>;
  /** A hash of the rows and the batch size, which a resumed run must match. */
  readonly fingerprint: string;
  session(member: PolicyHandle): GymSession;
}

/**
 * @internal A gym's options, from which another machine builds the same gym. `code` has the options that may hold code,
 * and `data` the rest.
 */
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

/** @internal Scores an agent outside a run. There is no job, so only the caller's signal ends the session. */
export async function evaluateOnGym(
  gym: PreparedGym,
  { learner, id, state }: LlmAgent<unknown>,
  device: Device,
  stop?: AbortSignal,
): Promise<LlmEvaluation> {
  const signal = AbortSignal.any(stop ? [stop] : []);
  platform.get().allowManyListeners(signal);
  const { fitness, metrics, samples } = await learner.onDevice(device, (policy) =>
    gym.session({ policy, id, hp: state.hp, signal }).evaluate(),
  );
  return { fitness, metrics, samples };
}
