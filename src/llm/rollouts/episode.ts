import { isRecord, matching, parseOptions, z } from '../../core/options.js';
import { mean, sum } from '../../core/statistics.js';
import type { Turn } from '../examples.js';
import type { Message } from '../model/tokenizer.js';
import { type ModelOutput, TERMINATIONS, type Termination } from './contracts.js';

/** What Finch keeps of each call of the model. */
export interface ModelCall extends Turn, ModelOutput {
  messages: readonly Message[];
  /** Sorts a rollout's calls by conversation and turn, whatever the order in which they arrived. */
  order: string;
}

/** A finished rollout. */
export interface RolloutRecord {
  termination: Termination;
  reward: number;
  isCorrect: boolean;
  metrics: Record<string, number>;
  /** A step's `fields` are whatever the workflow put in it besides `output` and `reward`. */
  trajectories: { name: string; reward: number; steps: (ModelCall & { reward: number; fields: object })[] }[];
  /** Present if the rollout failed, in which case it has no trajectories. */
  failure?: { error: unknown };
}

const reward = z.union([z.number(), z.boolean().transform(Number)], { error: 'must be a finite number' });

/** Fields that rLLM's episodes and trajectories have. They are accepted and ignored, since Finch records its own. */
const IGNORED_FIELDS = { id: z.unknown().optional(), uid: z.unknown().optional(), task: z.unknown().optional() };

const schema = z.object({
  episode: z.strictObject({
    ...IGNORED_FIELDS,
    trajectories: z.array(
      z.strictObject({
        ...IGNORED_FIELDS,
        name: z.string().default('agent'),
        steps: z.array(
          z.looseObject({
            output: matching<object>('what model.generate() gave', isRecord),
            reward: reward.optional(),
          }),
        ),
        reward: reward.optional(),
        termination: z.enum(TERMINATIONS).default('done'),
      }),
    ),
    reward: reward.optional(),
    isCorrect: z.boolean().optional(),
    metrics: z.record(z.string(), reward).default({}),
  }),
});

/** All of the model's answers as one trajectory. */
export function trajectoryOf(calls: ReadonlyMap<object, ModelCall>): { steps: { output: object }[] } {
  const sorted = [...calls].sort(([, a], [, b]) => (a.order < b.order ? -1 : 1));
  return { steps: sorted.map(([output]) => ({ output })) };
}

/** Checks what a workflow returned, and joins each step to the ids that were sampled for it. */
export function recordOf(result: unknown, calls: ReadonlyMap<object, ModelCall>, passReward: number): RolloutRecord {
  const given = typeof result === 'number' || typeof result === 'boolean' ? { reward: result } : result;
  const isReward = isRecord(given) && 'reward' in given && !('trajectories' in given);
  if (isReward && calls.size === 0)
    throw new TypeError(
      "the workflow's run() gave a reward, but never called the model. Give the agent model.fetch, or model.baseURL and model.apiKey",
    );
  const { episode } = parseOptions("the workflow's run()", schema, {
    episode: isReward ? { ...given, trajectories: [trajectoryOf(calls)] } : given,
  });
  const trajectories = episode.trajectories.map(({ name, steps: givenSteps, reward: own }) => {
    const total = own ?? (givenSteps.every((step) => step.reward === undefined) ? episode.reward : undefined);
    const steps = givenSteps.map(({ output, reward = 0, ...fields }) => {
      const call = calls.get(output);
      if (!call)
        throw new TypeError(
          `a step of the trajectory "${name}" has an output that is not the very object which model.generate() gave in this rollout`,
        );
      return { ...call, reward, fields };
    });
    const stepTotal = sum(steps.map((step) => step.reward));
    if (total !== undefined && steps.length > 0) steps[steps.length - 1].reward += total - stepTotal;
    return { name, steps, reward: total ?? stepTotal };
  });
  const { reward = trajectories.length > 0 ? mean(trajectories.map((trajectory) => trajectory.reward)) : 0, metrics } =
    episode;
  return {
    termination: episode.trajectories.find(({ termination }) => termination !== 'done')?.termination ?? 'done',
    reward,
    isCorrect: episode.isCorrect ?? reward >= passReward,
    metrics,
    trajectories,
  };
}
