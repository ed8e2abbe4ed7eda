// The training functions. Each only checks its options as the spec of one kind of run.
import type { Agent } from '../../agent/agent.js';
import type { AlgorithmBase } from '../../agent/algorithm/definition.js';
import type { Hyperparameters } from '../../agent/algorithm/hyperparameters.js';
import type { LlmKind } from '../../agent/algorithm/llm-hyperparameters.js';
import type { CollectRollouts } from '../../agent/collecting/rollouts.js';
import { populationSchema } from '../../agent/member/member.js';
import type { ModuleRef } from '../../core/modules.js';
import { parseOptions, z } from '../../core/options.js';
import type { MaybePromise } from '../../core/promise.js';
import type { EnvLike } from '../../env/build-env.js';
import type { MutationStrategy, SelectionStrategy } from '../../evolution/strategy.js';
import type { LlmAgent } from '../../llm/agent.js';
import type { Gym } from '../../llm/gyms/gym.js';
import type { GenerationEvent, MultiAgentResult, SelfPlayResult, TrainingResult } from '../loop/result.js';
import { runTraining } from '../run.js';
import type { Inputs } from '../spec/option.js';
import type {
  BUDGET,
  COMMON,
  ENVIRONMENT,
  EPISODES,
  FILES,
  LENGTH,
  LLM,
  OFF_POLICY,
  OFFLINE,
  ON_POLICY,
  REASONING,
  REPLAY,
  SCORING,
  SELF_PLAY,
  TEAM,
  TEAM_OFF_POLICY,
  TRACKING,
} from '../spec/options.js';
import { parseSpec, trainingFunctionOf } from '../spec/spec.js';

/** What all training functions take. The options that are declared again here are typed by the population. */
export interface RunOptions<Hp, A> extends Inputs<typeof COMMON & typeof FILES & typeof TRACKING> {
  pop: readonly A[];
  tournament?: SelectionStrategy<NoInfer<Hp>, NoInfer<A>>;
  mutation?: MutationStrategy<NoInfer<Hp>, NoInfer<A>>;
  onGeneration?(event: GenerationEvent<NoInfer<Hp>, NoInfer<A>>): unknown;
}

/** Gives the environment's options for the coming generations, or nothing to keep them. */
type Curriculum<Hp> = ((event: GenerationEvent<NoInfer<Hp>>) => MaybePromise<object | undefined>) | ModuleRef;

/** What the functions that train in an environment take. */
export interface TrainingOptions<Hp = Hyperparameters>
  extends RunOptions<Hp, Agent<Hp>>,
    Inputs<typeof LENGTH & typeof EPISODES & typeof SCORING> {
  curriculum?: Curriculum<Hp>;
}

interface EnvOptions<Hp> extends TrainingOptions<Hp>, Inputs<typeof ENVIRONMENT> {
  env: EnvLike;
}

export interface OnPolicyOptions<Hp = Hyperparameters>
  extends EnvOptions<Hp>,
    Inputs<typeof BUDGET & typeof ON_POLICY> {
  collectRolloutsFn?: CollectRollouts<NoInfer<Hp>> | ModuleRef;
}

export interface OffPolicyOptions<Hp = Hyperparameters>
  extends EnvOptions<Hp>,
    Inputs<typeof BUDGET & typeof REPLAY & typeof OFF_POLICY> {}

/** Step counts are gradient updates. */
export interface OfflineOptions<Hp = Hyperparameters> extends TrainingOptions<Hp>, Inputs<typeof OFFLINE> {}

/** A step is one step of the whole team. */
export interface MultiAgentOptions<Hp = Hyperparameters> extends EnvOptions<Hp>, Inputs<typeof BUDGET & typeof TEAM> {}

export interface MultiAgentOffPolicyOptions<Hp = Hyperparameters>
  extends MultiAgentOptions<Hp>,
    Inputs<typeof REPLAY & typeof TEAM_OFF_POLICY> {}

/** A step is one move, of any player. The options of replay apply to an off-policy algorithm. */
export interface SelfPlayOptions<Hp = Hyperparameters>
  extends RunOptions<Hp, Agent<Hp>>,
    Inputs<typeof LENGTH & typeof EPISODES & typeof BUDGET & typeof SELF_PLAY & typeof REPLAY & typeof OFF_POLICY> {
  env: EnvLike;
  curriculum?: Curriculum<Hp>;
}

/** Step counts are iterations per member: one batch of rows, and the updates on it. */
export interface FinetuneOptions<Hp = Hyperparameters, K extends LlmKind = LlmKind>
  extends RunOptions<Hp, LlmAgent<Hp>>,
    Inputs<typeof LENGTH & typeof LLM> {
  env?: Gym & { readonly kind: K };
  envFn?(member: number): MaybePromise<Gym & { readonly kind: K }>;
}

export interface ReasoningOptions<Hp = Hyperparameters>
  extends FinetuneOptions<Hp, 'llm-reasoning'>,
    Inputs<typeof REASONING> {}

type LlmResult<Hp> = TrainingResult<Hp, LlmAgent<Hp>>;

async function train<Result>(kind: AlgorithmBase['kind'], options: unknown, multiAgent = false): Promise<Result> {
  const expected = { kind, definition: { multiAgent } };
  const owner = trainingFunctionOf(expected);
  const spec = parseSpec(owner, expected, options);
  const { algorithm } = spec.pop[0];
  const wanted = trainingFunctionOf(algorithm);
  if (wanted !== owner) {
    const article = algorithm.definition.multiAgent ? 'a multi-agent' : 'an';
    throw new TypeError(`${owner}: ${algorithm.name} is ${article} ${algorithm.kind} algorithm. Use ${wanted}`);
  }
  return (await runTraining(spec)) as Result;
}

/** Trains and evolves a population of an on-policy algorithm, such as PPO. */
export function trainOnPolicy<Hp>(options: OnPolicyOptions<Hp>): Promise<TrainingResult<Hp>> {
  return train('on-policy', options);
}

/** Trains and evolves a population of an off-policy algorithm, such as DQN or SAC, over one shared replay buffer. */
export function trainOffPolicy<Hp>(options: OffPolicyOptions<Hp>): Promise<TrainingResult<Hp>> {
  return train('off-policy', options);
}

/** Trains and evolves a population of an offline algorithm, such as CQN or TD3BC, on a fixed dataset. */
export function trainOffline<Hp>(options: OfflineOptions<Hp>): Promise<TrainingResult<Hp>> {
  return train('offline', options);
}

/** Trains and evolves a population of teams with an on-policy algorithm, such as IPPO. */
export function trainMultiAgentOnPolicy<Hp>(options: MultiAgentOptions<Hp>): Promise<MultiAgentResult<Hp>> {
  return train('on-policy', options, true);
}

/** Trains and evolves a population of teams with an off-policy algorithm, such as MADDPG or MATD3. */
export function trainMultiAgentOffPolicy<Hp>(options: MultiAgentOffPolicyOptions<Hp>): Promise<MultiAgentResult<Hp>> {
  return train('off-policy', options, true);
}

/** Trains and evolves a population whose members play each other, at a `TurnEnv` or a `ParallelEnv` of rivals. */
export async function trainSelfPlay<Hp>(options: SelfPlayOptions<Hp>): Promise<SelfPlayResult<Hp>> {
  const owner = 'trainSelfPlay';
  const [{ algorithm }] = parseOptions(owner, z.object({ pop: populationSchema }), options).pop;
  if (algorithm.definition.multiAgent || !['on-policy', 'off-policy'].includes(algorithm.kind))
    throw new TypeError(`${owner}: ${algorithm.name} can't play against itself. Use PPO, DQN or RainbowDQN`);
  return (await runTraining(
    parseSpec(owner, { ...algorithm, selfPlay: true }, options),
  )) as unknown as SelfPlayResult<Hp>;
}

/** Trains and evolves a population of GRPO, LLMPPO or LLMREINFORCE on a `ReasoningGym`. */
export function finetuneLlmReasoning<Hp>(options: ReasoningOptions<Hp>): Promise<LlmResult<Hp>> {
  return train('llm-reasoning', options);
}

/** Trains and evolves a population of DPO on a `PreferenceGym`. */
export function finetuneLlmPreference<Hp>(options: FinetuneOptions<Hp, 'llm-preference'>): Promise<LlmResult<Hp>> {
  return train('llm-preference', options);
}

/** Trains and evolves a population of SFT on an `SftGym`. */
export function finetuneLlmSft<Hp>(options: FinetuneOptions<Hp, 'llm-sft'>): Promise<LlmResult<Hp>> {
  return train('llm-sft', options);
}
