import type { Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import { ReplayBuffer } from '../buffers/replay.js';
import type { MultiAgentReplayBuffer } from '../buffers/team-replay.js';
import { count, parseOptions, whole, z } from '../core/options.js';
import type { EnvLike } from '../env/build-env.js';
import { agentFitnessesOf } from '../evolution/strategy.js';
import type { Logger } from '../tracking/logger.js';
import { defaultCapacity, epsilonOf, replayRegime } from './off-policy.js';
import { type Settings, type TrainingOptions, trainingSchema } from './options.js';
import { memorySchema } from './replay-options.js';
import type { TrainingResult } from './run-state.js';
import { assertKind } from './start.js';
import { type Regime, train } from './train.js';

/** A step is one step of the whole team. */
export interface MultiAgentOptions<Hp = Hyperparameters> extends TrainingOptions<Hp> {
  env: EnvLike;
  /** True, the default, scores a member by the sum of its agents' returns. False uses their mean, and reports each. */
  sumScores?: boolean;
}

/** `maxSteps` defaults to 50,000 here, and `evoSteps` to 2,500. */
export interface MultiAgentOffPolicyOptions<Hp = Hyperparameters> extends MultiAgentOptions<Hp> {
  /** Shared by the population. Default: a million transitions, or 1 GB if that is fewer. */
  memory?: MultiAgentReplayBuffer;
  /** Each member's steps before its first update. An untrained member takes random actions until then. Default 0. */
  learningDelay?: number;
}

export interface MultiAgentResult<Hp = Hyperparameters> extends TrainingResult<Hp> {
  /** With `sumScores: false`, each agent's own score: by generation, then by member. */
  agentFitnesses?: Record<string, number>[][];
}

/** @internal The defaults of off-policy teams. */
export const TEAM_STEPS = { maxSteps: 50_000, evoSteps: 2500 };

const schema = trainingSchema.extend({ sumScores: z.boolean().default(true) });
const offPolicySchema = schema.extend({
  maxSteps: count.default(TEAM_STEPS.maxSteps),
  evoSteps: count.default(TEAM_STEPS.evoSteps),
  memory: memorySchema.optional(),
  learningDelay: whole.default(0),
});

async function trainTeams<Hp>(owner: string, settings: Settings, regime: Regime): Promise<MultiAgentResult<Hp>> {
  if (regime.sumScores) return (await train(owner, settings, regime)) as TrainingResult<Hp>;
  const agentFitnesses: Record<string, number>[][] = [];
  const recorder: Logger = {
    start: ({ history }) => history.forEach(recorder.generation),
    generation: ({ members }) => void agentFitnesses.push(members.map(agentFitnessesOf)),
  };
  const result = await train(owner, { ...settings, loggers: [recorder, ...settings.loggers] }, regime);
  return { ...(result as TrainingResult<Hp>), agentFitnesses };
}

/** Trains and evolves a population of teams with an on-policy algorithm, such as IPPO. */
export async function trainMultiAgentOnPolicy<Hp>(given: MultiAgentOptions<Hp>): Promise<MultiAgentResult<Hp>> {
  const owner = 'trainMultiAgentOnPolicy';
  const options = parseOptions(owner, schema, given);
  assertKind(owner, options.pop[0].algorithm);
  return trainTeams(owner, options, { sumScores: options.sumScores });
}

/** Trains and evolves a population of teams with an off-policy algorithm, such as MADDPG or MATD3. */
export async function trainMultiAgentOffPolicy<Hp>(
  given: MultiAgentOffPolicyOptions<Hp>,
): Promise<MultiAgentResult<Hp>> {
  const owner = 'trainMultiAgentOffPolicy';
  const options = parseOptions(owner, offPolicySchema, given);
  const { pop, sumScores } = options;
  assertKind(owner, pop[0].algorithm);
  const { memory = new ReplayBuffer({ capacity: defaultCapacity(pop[0]) }) } = options;
  if (memory.alpha !== undefined || memory.nStep !== undefined)
    throw new TypeError(
      `${owner}: a team's replay is uniform and one-step, so memory must be a MultiAgentReplayBuffer`,
    );
  return trainTeams(owner, options, {
    sumScores,
    replay: replayRegime(owner, options, { memory, epsilon: epsilonOf({ pop }) }),
  });
}
