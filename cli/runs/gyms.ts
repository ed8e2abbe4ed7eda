// The gym that a language model's config describes.
import { exactReward } from '../../envs/tasks/exact.js';
import { gsm8kReward } from '../../envs/tasks/gsm8k.js';
import { makeTask, TASK_NAMES, type Task, type TaskName, type TaskRow } from '../../envs/tasks/make-task.js';
import type { LlmKind } from '../../src/agent/algorithm/llm-hyperparameters.js';
import type { ModuleRef } from '../../src/core/modules.js';
import { foldName, show, suggest } from '../../src/core/text.js';
import { Dataset, type Row } from '../../src/data/text/dataset.js';
import { isDatasetId } from '../../src/data/text/formats.js';
import { ReasoningGym } from '../../src/llm/gyms/reasoning.js';
import { PreferenceGym, SftGym } from '../../src/llm/gyms/supervised.js';
import type { Reward, RewardFunction } from '../../src/llm/gyms/weighted-rewards.js';
import { builtInOptions, moduleOf } from '../config/environments.js';
import type { Config } from '../config/schema.js';
import { UsageError } from '../exit.js';

type Section = Config['environment'];
export type AnyGym = ReasoningGym | PreferenceGym | SftGym;

const TRAIN_SHARE = 0.9;
const REWARDS: Record<string, RewardFunction> = { exact: exactReward, gsm8k: gsm8kReward };

const taskNamed = (name: string): TaskName | undefined => TASK_NAMES.find((task) => foldName(task) === foldName(name));

export function taskOf(key: string, name: string, options: unknown): Task {
  const task = taskNamed(name);
  if (!task) throw new UsageError(`${key} is ${show(name)}, which is no language task. ${suggest(name, TASK_NAMES)}`);
  return makeTask(task, builtInOptions(options));
}

/** A task's questions as rows for SFT or DPO. The rejected answer is the next one that the task marks wrong. */
function rowsFor(rows: readonly TaskRow[], kind: LlmKind, { rewardFn }: Task): readonly Row[] {
  if (kind === 'llm-reasoning') return rows;
  if (kind === 'llm-sft') return rows.map(({ question, answer }) => ({ prompt: question, response: answer }));
  return rows.flatMap((row, at) => {
    for (let step = 1; step < rows.length; step++) {
      const rejected = rows[(at + step) % rows.length].answer;
      if (!rewardFn(rejected, row.answer, row.question, row))
        return { prompt: row.question, chosen: row.answer, rejected };
    }
    return [];
  });
}

async function filesOf(dataset: string, section: Section): Promise<Record<'train' | 'test', Iterable<Row>>> {
  const { datasetConfig: config, datasetRevision: revision, testDatasetSplit } = section;
  const testDataset = section.testDataset ?? (testDatasetSplit && dataset);
  // A config maps a file's column to the wanted name, as AgileRL's do, and `Dataset.load` takes the reverse.
  const columns = section.columns && Object.fromEntries(Object.entries(section.columns).map((pair) => pair.reverse()));
  const rows = await Dataset.load(dataset, { columns, config, revision, split: section.datasetSplit });
  if (testDataset) {
    const split = testDatasetSplit ?? (isDatasetId(testDataset) ? 'test' : undefined);
    const subset = testDataset === dataset && { config, revision };
    return { train: rows, test: await Dataset.load(testDataset, { columns, split, ...subset }) };
  }
  section.trainTestSplit ??= TRAIN_SHARE;
  // The split has a fixed seed, so that runs with other seeds are scored on the same rows.
  return rows.split(1 - section.trainTestSplit);
}

const REWARD_NAMES = [...Object.keys(REWARDS), ...TASK_NAMES];

function builtInReward(key: string, name: string): RewardFunction {
  const task = taskNamed(name);
  if (task) return makeTask(task, { trainSize: 1, testSize: 1 }).rewardFn;
  if (Object.hasOwn(REWARDS, foldName(name))) return REWARDS[foldName(name)];
  throw new UsageError(`${key} is ${show(name)}, which is no built-in reward. ${suggest(name, REWARD_NAMES)}`);
}

function rewardOf({ reward }: Section, task: Task | undefined): RewardFunction | ModuleRef {
  const own = moduleOf('environment.reward', reward) ?? (reward?.name === undefined ? task?.rewardFn : undefined);
  if (own) return own;
  if (reward?.name === undefined)
    throw new UsageError(
      `environment.reward is required with a dataset: a module's path, or ${REWARD_NAMES.join(', ')}`,
    );
  return builtInReward('environment.reward', reward.name);
}

function rewardsOf(rewards: NonNullable<Section['rewards']>): Reward[] {
  return rewards.map(({ name, weight, group, ...code }, i) => {
    const key = `environment.rewards[${i}]`;
    const fn = moduleOf(key, code);
    if (fn) return { name, weight, group, fn };
    if (group) throw new UsageError(`${key}.group needs ${key}.module`);
    return { name, weight, fn: builtInReward(`${key} has no module, and its name`, name) };
  });
}

export async function gymOf(kind: LlmKind, section: Section, maxContextLength?: number): Promise<AnyGym> {
  const { name = '', dataset, batchSize, conversationTemplate, stop, rewardTimeout, rewardConcurrency } = section;
  const task = dataset === undefined ? taskOf('environment.name', name, section.options) : undefined;
  const { train, test } = task
    ? { train: rowsFor(task.trainDataset.rows, kind, task), test: rowsFor(task.testDataset.rows, kind, task) }
    : await filesOf(dataset as string, section);
  const { tools, templateVariables } = section;
  const chat = { conversationTemplate, ...(tools && { tools }), ...(templateVariables && { templateVariables }) };
  const options = { trainDataset: train, testDataset: test, batchSize, maxContextLength, ...chat };
  if (kind === 'llm-sft') return new SftGym(options);
  if (kind === 'llm-preference') return new PreferenceGym(options);
  const rewards = section.rewards ? { rewards: rewardsOf(section.rewards) } : { rewardFn: rewardOf(section, task) };
  return new ReasoningGym({ ...options, ...rewards, stop, rewardTimeout, rewardConcurrency });
}
