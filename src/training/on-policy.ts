import type { Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import { codeSchema, type ModuleRef, resolveRef } from '../core/modules.js';
import { parseOptions } from '../core/options.js';
import type { EnvLike } from '../env/build-env.js';
import type { CollectRollouts } from './collect.js';
import { type TrainingOptions, trainingSchema } from './options.js';
import type { TrainingResult } from './run-state.js';
import { assertKind } from './start.js';
import { train } from './train.js';

export interface OnPolicyOptions<Hp = Hyperparameters> extends TrainingOptions<Hp> {
  env: EnvLike;
  /** Gathers each rollout in place of `collectRollouts`. */
  collectRolloutsFn?: CollectRollouts<NoInfer<Hp>> | ModuleRef;
}

const schema = trainingSchema.extend({ collectRolloutsFn: codeSchema<CollectRollouts<Hyperparameters>>().optional() });

/** Trains and evolves a population of an on-policy algorithm, such as PPO. */
export async function trainOnPolicy<Hp>(options: OnPolicyOptions<Hp>): Promise<TrainingResult<Hp>> {
  const { collectRolloutsFn: given, ...settings } = parseOptions('trainOnPolicy', schema, options);
  assertKind('trainOnPolicy', settings.pop[0].algorithm);
  const collector = typeof given === 'object' ? resolveRef('trainOnPolicy: collectRolloutsFn', given) : given;
  return (await train('trainOnPolicy', settings, { collector })) as TrainingResult<Hp>;
}
