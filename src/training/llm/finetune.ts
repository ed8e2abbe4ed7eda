import type { Hyperparameters } from '../../agent/algorithm/hyperparameters.js';
import type { LlmKind } from '../../agent/algorithm/llm-hyperparameters.js';
import { populationOf } from '../../agent/member/member.js';
import { callback, count, isRecord, parseOptions, z } from '../../core/options.js';
import type { MaybePromise } from '../../core/promise.js';
import { show } from '../../core/text.js';
import type { LlmAgent } from '../../llm/agent.js';
import type { Gym } from '../../llm/gyms/gym.js';
import { type RunOptions, runSchema } from '../options.js';
import type { TrainingResult } from '../run-state.js';
import { assertKind } from '../start.js';
import { runLlm } from './run.js';

type GymOf<K extends LlmKind> = Gym & { readonly kind: K };

/** Step counts are iterations per member: one batch of rows, and the updates on it. */
export interface FinetuneOptions<Hp = Hyperparameters, K extends LlmKind = LlmKind>
  extends RunOptions<Hp, LlmAgent<Hp>> {
  pop: readonly LlmAgent<Hp>[];
  /** One gym for all members, who then see the same batches and the same held-out rows. */
  env?: GymOf<K>;
  /** In place of `env`: makes the gym of each place in the population. */
  envFn?(member: number): MaybePromise<GymOf<K>>;
  /** Default: one pass over the training rows. */
  maxSteps?: number;
  /** Passes over the training rows. It wins over `maxSteps`. */
  numEpochs?: number;
  /** Iterations between scorings. Default: `evoSteps`, or else 10. */
  evaluationInterval?: number;
  /** Iterations between tournaments. Default: `evaluationInterval`. */
  evoSteps?: number;
  /** How many held-out rows make a fitness. Default 64. */
  evalRows?: number;
  /** Iterations between checkpoints. Default: every generation, keeping only the latest. */
  checkpointSteps?: number;
}

export interface ReasoningOptions<Hp = Hyperparameters> extends FinetuneOptions<Hp, 'llm-reasoning'> {
  /** Logs `accuracy`: the share of rewards that reach this. */
  maxReward?: number;
}

const schema = runSchema.extend({
  pop: populationOf<LlmAgent>(),
  env: z.unknown().optional(),
  envFn: callback<(member: number) => unknown>().optional(),
  maxSteps: count.optional(),
  numEpochs: count.optional(),
  evaluationInterval: count.optional(),
  evoSteps: count.optional(),
  evalRows: count.default(64),
  checkpointSteps: count.optional(),
});
const reasoningSchema = schema.extend({ maxReward: z.number().optional() });

const GYMS = { 'llm-reasoning': 'ReasoningGym', 'llm-preference': 'PreferenceGym', 'llm-sft': 'SftGym' };

type Result<Hp> = TrainingResult<Hp, LlmAgent<Hp>>;

async function finetune<Hp>(owner: string, options: z.output<typeof reasoningSchema>): Promise<Result<Hp>> {
  const { env, envFn, checkpointSteps, ...settings } = options;
  const { algorithm } = settings.pop[0];
  assertKind(owner, algorithm);
  if ((env === undefined) === (envFn === undefined))
    throw new TypeError(`${owner}: give env or envFn${envFn ? ', not both' : ''}`);
  if (checkpointSteps !== undefined && !settings.checkpointPath && !settings.runDir)
    throw new TypeError(`${owner}: checkpointSteps needs checkpointPath or runDir, to say where checkpoints go`);
  const gyms: Gym[] = [];
  for (const member of settings.pop.keys()) {
    const gym = envFn ? await envFn(member) : env;
    if (!isRecord(gym) || gym.kind !== algorithm.kind) {
      const got = (isRecord(gym) && GYMS[gym.kind as LlmKind]) || show(gym);
      throw new TypeError(
        `${owner}: ${envFn ? 'envFn must return' : 'env must be'} a ${GYMS[algorithm.kind]}, got ${got}`,
      );
    }
    gyms.push(gym as unknown as Gym);
  }
  return (await runLlm(owner, { ...settings, checkpoint: checkpointSteps }, gyms)) as Result<Hp>;
}

/** Trains and evolves a population of GRPO, LLMPPO or LLMREINFORCE on a `ReasoningGym`. */
export async function finetuneLlmReasoning<Hp>(options: ReasoningOptions<Hp>): Promise<Result<Hp>> {
  return finetune('finetuneLlmReasoning', parseOptions('finetuneLlmReasoning', reasoningSchema, options));
}

/** Trains and evolves a population of DPO on a `PreferenceGym`. */
export async function finetuneLlmPreference<Hp>(options: FinetuneOptions<Hp, 'llm-preference'>): Promise<Result<Hp>> {
  return finetune('finetuneLlmPreference', parseOptions('finetuneLlmPreference', schema, options));
}

/** Trains and evolves a population of SFT on an `SftGym`. */
export async function finetuneLlmSft<Hp>(options: FinetuneOptions<Hp, 'llm-sft'>): Promise<Result<Hp>> {
  return finetune('finetuneLlmSft', parseOptions('finetuneLlmSft', schema, options));
}
