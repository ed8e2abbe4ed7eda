// One member's on-policy training for a generation: alone, or in rounds with the other members of its group.
import { joinRollouts } from '../../buffers/join-rollouts.js';
import type { Rollout } from '../../buffers/rollout.js';
import { sum } from '../../core/statistics.js';
import type { VectorEnv } from '../../env/vector-env.js';
import type { Agent } from '../agent.js';
import { clampToRange, type Hyperparameters, type NumberHyperparameter } from '../algorithm/hyperparameters.js';
import type { CollectRollouts } from '../collecting/rollouts.js';
import { warmUpProgress } from '../member/state.js';
import { ImportanceSampler, withUnitWeights } from './importance.js';
import type { Learner } from './learner.js';
import { learnOnPolicy } from './rollout-update.js';
import type { Means } from './updates.js';

export interface RolloutTraining {
  agent: Agent;
  env: VectorEnv;
  collector: CollectRollouts<Hyperparameters>;
  /** Whether the learning rate follows the size of the policy's steps. */
  steersLearningRate: boolean;
  means: Means;
}

/** Hands in a member's rollout of a round, and resolves to those of its whole group. A member that diverged has none. */
export type Exchange = (rollout: Rollout | undefined) => Promise<(Rollout | undefined)[]>;

/** When an update's mean KL divergence is above `high` or below `low`, the learning rate is multiplied by that factor. */
const KL_STEERING = { high: 0.08, down: 0.4, low: 0.0025, up: 2 };
/**
 * Steering raises the rate to at most this many times its default. A saturated policy has a small KL divergence however
 * far its weights move, and a higher rate only saturates it further.
 */
const MAX_RAISE = 4;

/** Only a learning rate that is searched is steered, and it stays in its range. */
function steerLearningRate(learner: Learner, kl: number | undefined): void {
  const range = learner.state.search.lr;
  if (!range || kl === undefined) return;
  // During a warm-up the policy's steps are small on purpose.
  if (kl < KL_STEERING.low && warmUpProgress(learner.state) < 1) return;
  const factor = kl > KL_STEERING.high ? KL_STEERING.down : kl < KL_STEERING.low ? KL_STEERING.up : 1;
  const lr = learner.numericHp('lr');
  const ceiling = Math.max(lr, MAX_RAISE * (learner.definition.hyperparameters.lr as NumberHyperparameter).default);
  learner.setNumericHp('lr', clampToRange(Math.min(factor * lr, ceiling), range));
}

async function collectSteps({ agent, env, collector }: RolloutTraining, steps: number): Promise<Rollout> {
  const rollout = await collector(agent, env, steps);
  // Members would otherwise get unequal budgets, and the run would misreport its steps.
  if (rollout?.rewards?.length >= steps + env.numEnvs)
    throw new RangeError(`collectRolloutsFn was asked for ${steps} steps, but returned ${rollout.rewards.length}`);
  return rollout;
}

async function learn(
  { agent, steersLearningRate, means }: RolloutTraining,
  rollout: Rollout,
  isShared: boolean,
): Promise<void> {
  const metrics = await learnOnPolicy(agent.learner, rollout, isShared);
  means.addAll(metrics);
  if (steersLearningRate) steerLearningRate(agent.learner, metrics.approxKl);
}

/** How many updates on rollouts of about `learnStep` rows fit in `rows`. */
export function updatesIn(rows: number, learnStep: number): number {
  return Math.max(1, Math.round(rows / learnStep));
}

/** Collects and learns for `budget` steps. The rollouts have equal lengths, so that none is left short. */
export async function trainOnRollouts(training: RolloutTraining, budget: number): Promise<undefined> {
  const { agent } = training;
  const learnStep = agent.learner.numericHp('learnStep');
  const end = agent.steps + budget;
  while (agent.steps < end) {
    const left = end - agent.steps;
    await learn(training, await collectSteps(training, Math.ceil(left / updatesIn(left, learnStep))), false);
  }
}

/**
 * Acts for each of the `rounds`' steps in turn, and learns from what the whole group gathered, once in so many rounds
 * that an update has about `learnStep` rows. `place` is the member's index in its group of `groupSize`.
 */
export async function trainInGroup(
  training: RolloutTraining,
  { rounds, place, groupSize }: { rounds: readonly number[]; place: number; groupSize: number },
  exchange: Exchange,
): Promise<undefined> {
  const { learner } = training.agent;
  const rows = groupSize * sum(rounds);
  const updates = Math.min(rounds.length, updatesIn(rows, learner.numericHp('learnStep')));
  const samplers = Array.from({ length: groupSize }, () => new ImportanceSampler(learner));
  // The others' rollouts are needed only for an update, so until then the member goes on without waiting for them.
  const pending: ReturnType<Exchange>[] = [];
  for (const [round, steps] of rounds.entries()) {
    const own = await collectSteps(training, steps);
    if (own?.rewards?.length !== steps)
      throw new RangeError(`members that share need exactly the ${steps} steps that collectRolloutsFn was asked for`);
    if (own.outputs.logProb === undefined)
      throw new TypeError(`${learner.definition.name} has logProb(), so its act() must return a logProb too`);
    const exchanged = exchange(own);
    // A failure is thrown where the rollouts are awaited.
    exchanged.catch(() => undefined);
    pending.push(exchanged);
    if (Math.floor(((round + 1) * updates) / rounds.length) === Math.floor((round * updates) / rounds.length)) continue;
    // A member that has diverged since the last update leaves a gap, so its earlier rounds are dropped too.
    const gathered = await Promise.all(pending.splice(0));
    const active = [...samplers.keys()].filter((i) => gathered[gathered.length - 1][i]);
    const complete = (gathered as Rollout[][]).map((all) =>
      active.map((i) => (i === place ? withUnitWeights(all[i]) : samplers[i].correct(all[i]))),
    );
    await learn(training, joinRollouts(complete), true);
  }
}
