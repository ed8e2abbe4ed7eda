// The gym behind `AgentTrainer`: each row is a task for a workflow.
import { Means } from '../../agent/learning/updates.js';
import { mapConcurrently } from '../../core/promise.js';
import { SEED_LIMIT, stream } from '../../core/random.js';
import { mean, sum } from '../../core/statistics.js';
import { show } from '../../core/text.js';
import { warnOnce } from '../../core/warn.js';
import type { Row } from '../../data/text/dataset.js';
import type { RewardedTurns } from '../examples.js';
import { type ClassOrFactory, TERMINATIONS } from '../rollouts/contracts.js';
import type { RolloutRecord } from '../rollouts/episode.js';
import { type RolloutRules, RolloutRunner } from '../rollouts/rollout.js';
import { DataLoader } from './data-loader.js';
import { excerptOfRollout, MAX_EXCERPTS } from './excerpts.js';
import { FailureCounter, FailureLog } from './failures.js';
import type { Gym, GymRecipe, GymSettings, PolicyHandle, PreparedGym } from './gym.js';
import { samplingOf } from './rewards.js';

export type FinishedRollout = RolloutRecord & { task: Row; uid: string; attempts: number; masked: boolean };

export interface RolloutGymOptions {
  trainDataset: readonly Row[];
  testDataset: readonly Row[];
  batchSize: number;
  shuffle: boolean;
  rules: RolloutRules;
  /**
   * What `rules.makeWorkflow` builds from, under the names that the user gave: a workflow class and its arguments, or
   * the agent and environment classes and theirs.
   */
  code: { workflowClass: ClassOrFactory<unknown>; workflowArgs?: object };
  concurrency: number;
  retries: number;
  maskOverlong: boolean;
  validation: { samples: number; temperature: number; topK: number; topP: number; batchSize: number };
  /**
   * Called at the start of each session, so once for each attempt at a member's job. Returns the function that receives
   * the session's rollouts; `iteration` is undefined for validation.
   */
  observe?(memberId: number): (rollouts: readonly FinishedRollout[], iteration: number | undefined) => void;
}

interface Task {
  row: Row;
  label: string;
}

const stepsOf = ({ trajectories }: RolloutRecord) => trajectories.flatMap(({ steps }) => steps);

/** A rollout's reward. Undefined if the rollout failed, or if a limit ended it before its first step. */
function rewardOf(record: RolloutRecord): number | undefined {
  return record.termination !== 'done' && stepsOf(record).length === 0 ? undefined : record.reward;
}

function isOverlong(record: RolloutRecord): boolean {
  return (
    record.termination !== 'done' || stepsOf(record).some(({ finish }) => finish === 'length' || finish === 'context')
  );
}

/** The chance that at least one of k samples, drawn from those given, is correct (Chen et al., 2021). */
export function passAt(k: number, correct: readonly boolean[]): number {
  const wrong = correct.filter((passed) => !passed).length;
  let allWrong = 1;
  for (let i = 0; i < k; i++) allWrong *= Math.max(0, wrong - i) / (correct.length - i);
  return 1 - allWrong;
}

function metricsOf(rollouts: readonly FinishedRollout[], prefix: string): Record<string, number> {
  const means = new Means();
  for (const rollout of rollouts) {
    const steps = stepsOf(rollout);
    means.addAll({
      turns: steps.length,
      length: sum(steps.map(({ completion }) => completion.length)),
      failed: Number(rollout.failure !== undefined),
      retries: rollout.attempts - 1,
      ...Object.fromEntries(TERMINATIONS.map((reason) => [`ended.${reason}`, Number(rollout.termination === reason)])),
    });
    for (const { name, reward } of rollout.trajectories) means.add(`reward.${name}`, reward);
    for (const [name, value] of Object.entries(rollout.metrics)) means.add(`episode.${name}`, value);
  }
  return Object.fromEntries(Object.entries(means.values).map(([name, value]) => [prefix + name, value]));
}

/** @internal */
export class RolloutGym implements Gym {
  readonly kind = 'llm-reasoning';

  constructor(private readonly options: RolloutGymOptions) {}

  recipe(): GymRecipe {
    const { code, observe: _, rules, ...rest } = this.options;
    return { type: 'RolloutGym', code, data: { ...rest, rules: { ...rules, makeWorkflow: undefined } } };
  }

  async open(settings: GymSettings): Promise<PreparedGym> {
    const { options } = this;
    const blanks = { watched: ['prompt', 'question', 'response', 'answer'] };
    const loader = new DataLoader<Task>('AgentTrainer', options, settings, blanks, (row, label) => ({
      row,
      label: `${label.replace('testDataset', 'valDataset')} (${show(row)})`,
    }));
    const log = new FailureLog('the rollout');
    return loader.preparedGym((member) => {
      const counter = new FailureCounter(log, member.failures);
      const observer = options.observe?.(member.id);
      const collect = async (tasks: readonly Task[], iteration?: number): Promise<FinishedRollout[][]> => {
        const groups = await this.runGroups(settings, member, tasks, iteration);
        observer?.(groups.flat(), iteration);
        const resultsOf = (group: FinishedRollout[]) =>
          group.map((record) => ({ reward: rewardOf(record), failure: record.failure }));
        counter.add(
          tasks.map(({ label }, i) => ({ label, rollouts: resultsOf(groups[i]) })),
          iteration === undefined,
        );
        return groups;
      };
      return {
        failures: counter.counts,
        batch: async (iteration) => this.batchOf(await collect(loader.batch(iteration), iteration)),
        evaluate: async () => this.evaluationOf(await collect(loader.test), counter.fallbackReward),
      };
    });
  }

  /**
   * Runs a group of rollouts for each task. Without an iteration this is validation, whose seeds are the same for every
   * member.
   */
  private async runGroups(
    { model, seed }: GymSettings,
    { policy, id, hp, signal }: PolicyHandle,
    tasks: readonly Task[],
    iteration: number | undefined,
  ): Promise<FinishedRollout[][]> {
    const { rules, retries, concurrency, maskOverlong, validation } = this.options;
    const training = iteration !== undefined;
    const groupSize = training ? (hp.groupSize as number) : validation.samples;
    const sampling = training
      ? samplingOf(hp, true)
      : { ...samplingOf(hp, false), temperature: validation.temperature, topK: validation.topK, topP: validation.topP };
    const inputs = tasks.flatMap(({ row }, group) => {
      const taskId = `${training ? iteration + 1 : 'validation'}/${group}`;
      const shared = {
        model,
        policy,
        sampling,
        signal,
        task: row,
        seed: stream(seed, 'task', taskId).integer(SEED_LIMIT),
      };
      return Array.from({ length: groupSize }, (_, i) => ({
        ...shared,
        uid: `${id}/${taskId}/${i}`,
        stream: `${seed}/rollout/${training ? id : ''}/${taskId}/${i}`,
      }));
    });
    const limit = Math.min(concurrency, training ? Infinity : validation.batchSize * groupSize);
    const finished = await mapConcurrently(inputs, limit, async (input) => {
      for (let attempts = 1; ; attempts++) {
        // A retry has the same seeds, so a transient fault does not change the result.
        const record = await new RolloutRunner(rules, input).run();
        if (record.failure && attempts <= retries) continue;
        return {
          ...record,
          task: input.task,
          uid: input.uid,
          attempts,
          masked: training && maskOverlong && !record.failure && isOverlong(record),
        };
      }
    });
    return tasks.map(() => finished.splice(0, groupSize));
  }

  private batchOf(groups: readonly FinishedRollout[][]): { batch: RewardedTurns[]; metrics: Record<string, number> } {
    const batch = groups.flatMap((group, task) =>
      group
        .flatMap(({ trajectories, masked }) => (masked ? [] : trajectories))
        .filter(({ steps }) => steps.length > 0)
        .map(({ name, steps }) => ({
          group: `${task} ${name}`,
          turns: steps.map(({ prompt, completion, logProbs, reward }) => ({ prompt, completion, logProbs, reward })),
        })),
    );
    const rollouts = groups.flat();
    const rewarded = rollouts.filter((record) => rewardOf(record) !== undefined);
    if (batch.length === 0 && rollouts.some(({ failure }) => !failure))
      warnOnce(
        'an iteration had nothing to learn from: each of its rollouts was masked, or ended without a trajectory. Check the limits on turns, tokens and time',
      );
    const means = rewarded.length > 0 && {
      trainReturn: mean(rewarded.map(({ reward }) => reward)),
      trainAccuracy: mean(rewarded.map(({ isCorrect }) => Number(isCorrect))),
    };
    return {
      batch,
      metrics: { ...means, ...metricsOf(rollouts, ''), masked: mean(rollouts.map(({ masked }) => Number(masked))) },
    };
  }

  private evaluationOf(groups: readonly FinishedRollout[][], fallbackReward: number) {
    const { samples } = this.options.validation;
    const rollouts = groups.flat();
    const metrics = metricsOf(rollouts, 'val.');
    for (let k = 1; k < 2 * samples; k *= 2) {
      const drawn = Math.min(k, samples);
      metrics[`pass@${drawn}`] = mean(
        groups.map((group) =>
          passAt(
            drawn,
            group.map(({ isCorrect }) => isCorrect),
          ),
        ),
      );
    }
    // A timeout scores as a failure. Otherwise it would pay to time out in a task whose steps have negative rewards.
    const rewards = rollouts.map((record) =>
      record.termination === 'timeout' ? fallbackReward : (rewardOf(record) ?? fallbackReward),
    );
    const excerpts = groups
      .slice(0, MAX_EXCERPTS)
      .map(([first], task) => excerptOfRollout(first, rewards[task * samples]));
    return { fitness: mean(rewards), metrics, samples: [], excerpts };
  }
}
