import { builderOf } from '../rollouts/workflows.js';
import type { Gym, GymRecipe } from './gym.js';
import { ReasoningGym, type ReasoningGymOptions } from './reasoning.js';
import { RolloutGym, type RolloutGymOptions } from './rollouts.js';
import { PreferenceGym, SftGym, type SupervisedGymOptions } from './supervised.js';

/** Builds a gym again on a cluster's worker. */
export async function gymFromRecipe(
  { type, code, data }: GymRecipe,
  observe: RolloutGymOptions['observe'],
): Promise<Gym> {
  const options = { ...data, ...code };
  if (type === 'ReasoningGym') return new ReasoningGym(options as ReasoningGymOptions);
  if (type === 'PreferenceGym') return new PreferenceGym(options as SupervisedGymOptions);
  if (type === 'SftGym') return new SftGym(options as SupervisedGymOptions);
  const { rules, ...rest } = data as RolloutGymOptions;
  const { workflowClass, workflowArgs, ...setup } = code as RolloutGymOptions['code'];
  const build = await builderOf('workflowClass', workflowClass, workflowArgs ?? setup);
  return new RolloutGym({
    ...rest,
    code: { workflowClass, workflowArgs, ...setup },
    observe,
    rules: { ...rules, makeWorkflow: async () => build() },
  });
}
