import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT, runNode, userProject } from '../support/helpers.js';

const PROGRAM = `
import { AgentTrainer, type AgentTrainerOptions, PB2Mutations, type StopReason, trainOnPolicy } from 'finch-rl';
import type { Agent, VectorEnv } from 'finch-rl';

// An editor completes a literal from the members of this union that have keys.
type Completed<T> = T extends readonly string[] ? never : keyof T extends never ? never : T;
type Config = Completed<NonNullable<AgentTrainerOptions['config']>>;

export const completed: Config = {
  model: { name: 'a/b', lora: { rank: 4 } },
  algorithm: { name: 'GRPO', groupSize: 4, clipHigher: 0.1 },
  data: { trainBatchSize: 2 },
  training: { maxSteps: 3, target: 1 },
  evolution: { evoSteps: 2, mutation: { strategy: 'pb2', exploration: 2 }, tournament: { size: 3 } },
  validation: { interval: 2, samples: 2 },
  checkpoint: { steps: 2, path: new URL('file:///a') },
  tracking: { wb: true, trajectories: 'a.jsonl' },
  device: 'cpu',
};
export const instance: Config = { evolution: { mutation: new PB2Mutations() } };
// @ts-expect-error
export const unknownKey: Config = { data: { batchSize: 2 } };
// @ts-expect-error
export const wrongType: Config = { training: { maxSteps: '3' } };

// The other spellings still compile.
const trainer = new AgentTrainer({ config: { 'data.train_batch_size': 2, rollout: { max_turns: 3 } } });
new AgentTrainer({ config: ['seed=1'] });
new AgentTrainer({ config: trainer.config });
export const rows: number = trainer.config.validation.rows;

declare const env: VectorEnv, pop: Agent[];
export const reason: StopReason = (await trainOnPolicy({ env, pop, maxSteps: 1, wandbOptions: { tags: ['a'] } })).stopReason;
// @ts-expect-error
await trainOnPolicy({ env, pop, learningDelay: 1 });
// @ts-expect-error
await trainOnPolicy({ pop });
`;

it("the options and AgentTrainer's config are typed, by declarations that compile on their own", async () => {
  const cwd = userProject({ 'main.mts': PROGRAM });
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  const flags = '--noEmit --strict --module nodenext --target es2022 main.mts';
  const { stdout } = await runNode([tsc, ...flags.split(' ')], { cwd });
  // TensorFlow.js's own declarations have errors.
  expect(
    stdout.split('\n').filter((line) => /^\S/.test(line) && !/node_modules.@(tensorflow|webgpu|types)/.test(line)),
  ).toEqual([]);
});
