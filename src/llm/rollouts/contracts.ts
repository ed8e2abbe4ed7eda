// What users write for `AgentTrainer`: an agent and an environment, or a workflow. Every method may be async.
import type { ModuleRef } from '../../core/modules.js';
import type { MaybePromise } from '../../core/promise.js';
import type { Row } from '../../data/text/dataset.js';
import type { Generated } from '../decoder.js';
import type { ChatMessage, Message } from '../model/messages.js';
import type { ChatPrompt } from '../prompts.js';

export const TERMINATIONS = ['done', 'maxTurns', 'maxTokens', 'maxContext', 'timeout', 'error'] as const;

/** Why a rollout ended. */
export type Termination = (typeof TERMINATIONS)[number];

type Info = Record<string, unknown>;

/**
 * One answer of the model. Finch finds its token ids by this object's identity, so pass on the object and not a copy.
 */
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
  /** Trajectories with the same task and name are compared with each other. Default `'agent'`. */
  name?: string;
  steps: TrajectoryStep[];
  /**
   * The total reward. Default: the sum of the steps' rewards. Any difference from that sum is added to the last step.
   */
  reward?: number | boolean;
  termination?: Termination;
}

export interface WorkflowEpisode {
  trajectories: readonly Trajectory[];
  /**
   * The reward that validation averages, and that a trajectory without rewards of its own gets. Default: the mean of
   * the trajectories' rewards.
   */
  reward?: number | boolean;
  /** Whether the episode passes, for pass@k. Default: whether the reward reaches `validation.passReward`. */
  isCorrect?: boolean;
  /** Further values, each of which is logged as its mean over the episodes. */
  metrics?: Record<string, number>;
}

/** What a workflow may return in place of trajectories. All of the model's answers are then one trajectory. */
export type WorkflowReward = number | boolean | (Omit<WorkflowEpisode, 'trajectories'> & { reward: number | boolean });

export interface RolloutAgent<Observation = unknown, Action = unknown, M extends ChatMessage = Message> {
  reset(): unknown;
  /** Called with the first observation, and after each step. */
  updateFromEnv(observation: Observation, reward: number, done: boolean, info: Info): unknown;
  updateFromModel(text: string): MaybePromise<Action>;
  /** The conversation that the model is to continue. */
  readonly chatCompletions: MaybePromise<readonly M[]> | (() => MaybePromise<readonly M[]>);
  /** The trajectory's name groups the rollouts. If it has one step for each turn, the steps' fields are logged. */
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
   * Generates one answer. Calls that are pending at the same time, in any rollout, are generated as one batch. Equal
   * prompts get their random streams in the order of the calls; if that order can vary, give each call its own `key`.
   */
  generate(
    prompt: ChatPrompt,
    options?: { tools?: readonly object[]; stop?: string | readonly string[]; maxNewTokens?: number; key?: string },
  ): Promise<ModelOutput>;
  /**
   * Lets an agent and an environment take turns until the environment is done or a limit is reached, and then closes
   * the environment.
   */
  play(
    agent: RolloutAgent<never, unknown, ChatMessage>,
    env: RolloutEnv<unknown, never>,
    options?: { maxTurns?: number; key?: string },
  ): Promise<Trajectory>;
  /** A `fetch` that speaks OpenAI's chat protocol, whatever the URL's host. Each answer is a step of this rollout. */
  readonly fetch: typeof fetch;
  /** The same protocol on loopback, for a client that sends `apiKey`. Both hold until the rollout is over. */
  readonly baseURL: string;
  readonly apiKey: string;
  /** A seed for the workflow's own randomness. All rollouts of one group have the same seed. */
  readonly seed: number;
  /** Fires when the rollout has finished or been abandoned. */
  readonly signal: AbortSignal;
}

export interface Workflow<Task = Row, Result extends WorkflowEpisode | WorkflowReward = WorkflowEpisode> {
  run(task: Task, uid: string, model: RolloutModel): MaybePromise<Result>;
  close?(): unknown;
}

/** A class, a factory, or the module that exports one. */
export type ClassOrFactory<T> = (new (...args: never[]) => T) | ((...args: never[]) => MaybePromise<T>) | ModuleRef;
