import { count, hasMethod, matching, parseOptions, seedSchema, z } from '../../core/options.js';
import { type Device, deviceSchema } from '../../engine/index.js';
import { type LlmAgent, llmAgentSchema } from '../agent.js';
import { evaluateOnGym, type Gym, type LlmEvaluation } from './gym.js';

export interface EvaluateLlmOptions {
  /** How many of the test rows to use. Default: all. */
  rows?: number;
  /** The seed that chooses the rows. Default 0. */
  seed?: number;
  /** Adds `accuracy` to the metrics: the share of rewards that reach this. */
  maxReward?: number;
  /** Default `'cpu'`. */
  device?: Device;
}

const argumentsSchema = z.object({
  agent: llmAgentSchema,
  env: matching('a ReasoningGym, PreferenceGym or SftGym', (value) => hasMethod(value, 'open')),
});
const schema = z.strictObject({
  rows: count.optional(),
  seed: seedSchema.default(0),
  maxReward: z.number().optional(),
  device: deviceSchema,
});

/** Scores an agent on a gym's test rows, as a training run does. */
export async function evaluateLlm(
  agent: LlmAgent<unknown>,
  env: Gym,
  options: EvaluateLlmOptions = {},
): Promise<LlmEvaluation> {
  parseOptions('evaluateLlm', argumentsSchema, { agent, env });
  const { rows = Infinity, seed, maxReward, device } = parseOptions('evaluateLlm', schema, options);
  if (maxReward !== undefined && env.kind !== 'llm-reasoning')
    throw new TypeError('evaluateLlm: maxReward applies only to a ReasoningGym');
  const prepared = await env.open({ model: agent.model, seed, evalRows: rows, maxReward, training: false });
  return evaluateOnGym(prepared, agent, device);
}
