// What users write for `AgentTrainer`: an agent and an environment, or a workflow. Every method may be async.
import type { ModuleRef } from '../../core/modules.js';
import type { MaybePromise } from '../../core/promise.js';
import type { Row } from '../../data/text/dataset.js';
import type { Generated } from '../decoder.js';
import type { Message } from '../model/tokenizer.js';
import type { Prompt } from '../prompts.js';

export const TERMINATIONS = ['done', 'maxTurns', 'maxTokens', 'maxContext', 'timeout', 'error'] as const;

/** Why a rollout ended. */
export type Termination = (typeof TERMINATIONS)[number];

type Info = Record<string, unknown>;

/** One answer of the model. Finch knows the token ids that belong to this very object. */
export interface ModelOutput {
  readonly text: string;
  readonly finish: Generated['finish'];
}

/** One turn of the model. Other fields are only written to the log of trajectories. */
export interface TrajectoryStep {
  output: ModelOutput;
  /** Default 0. */
  reward?: number | boolean;
  [field: string]: unknown;
}

export interface Trajectory {
  /** Those with the same task and name are compared with each other. Default `'agent'`. */
  name?: string;
  steps: TrajectoryStep[];
  /** The total. Default: the sum of the steps' rewards. Any difference from that is given to the last step. */
  reward?: number | boolean;
  termination?: Termination;
}

export interface WorkflowEpisode {
  trajectories: readonly Trajectory[];
  /** What validation averages, and what a trajectory earns that states no reward. Default: the trajectories' mean. */
  reward?: number | boolean;
  /** What pass@k counts. Default: whether the reward reaches `validation.passReward`. */
  isCorrect?: boolean;
  /** Logged as means. */
  metrics?: Record<string, number>;
}

export interface RolloutAgent<Observation = unknown, Action = unknown> {
  reset(): unknown;
  /** Called with the first observation, and after each step. */
  updateFromEnv(observation: Observation, reward: number, done: boolean, info: Info): unknown;
  updateFromModel(text: string): MaybePromise<Action>;
  /** The conversation that the model is to continue. */
  readonly chatCompletions: MaybePromise<readonly Message[]> | (() => MaybePromise<readonly Message[]>);
  /** Its name groups the rollouts. If it has a step for each turn, their fields are logged. */
  readonly trajectory?: { name?: string; steps: object[] };
  /** Function schemas for the chat template. */
  readonly tools?: readonly object[];
}

export interface TextStep<Observation = unknown> {
  observation?: Observation;
  /** Default 0. */
  reward?: number | boolean;
  /** Gym's `terminated` and `truncated` end the rollout too. */
  done?: boolean;
  terminated?: boolean;
  truncated?: boolean;
  info?: Info;
}

export interface RolloutEnv<Observation = unknown, Action = unknown> {
  /** All rollouts of one group get the same seed. */
  reset(options: { seed: number }): MaybePromise<{ observation: Observation; info?: Info }>;
  step(action: Action): MaybePromise<TextStep<Observation>>;
  /** Added to the last step's reward, also when a limit on turns or tokens ends the rollout. */
  finalReward?(): MaybePromise<number | boolean>;
  close?(): unknown;
}

/** The member that a workflow is running for. */
export interface RolloutModel {
  /**
   * Calls that are open at the same time, in any rollout, are generated as one batch. Equal prompts take their random
   * streams in the order of the calls; where chance decides that order, tell them apart by `key`.
   */
  generate(
    prompt: Prompt,
    options?: { tools?: readonly object[]; stop?: string | readonly string[]; maxNewTokens?: number; key?: string },
  ): Promise<ModelOutput>;
  /** Lets an agent and an environment take turns until it is done or a limit is reached. Closes the environment. */
  play(
    agent: RolloutAgent<never>,
    env: RolloutEnv<unknown, never>,
    options?: { maxTurns?: number; key?: string },
  ): Promise<Trajectory>;
  /** For the workflow's own randomness. All rollouts of one group have the same. */
  readonly seed: number;
  /** Fires when the rollout is over, or has been given up. */
  readonly signal: AbortSignal;
}

export interface Workflow<Task = Row> {
  run(task: Task, uid: string, model: RolloutModel): MaybePromise<WorkflowEpisode>;
  close?(): unknown;
}

/** A class, a factory, or the module that exports one. */
export type ClassOrFactory<T> = (new (...args: never[]) => T) | ((...args: never[]) => MaybePromise<T>) | ModuleRef;
