// Runs for tests of the cluster. A job stops for good at a gate when the test has put a file there.
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as finch from 'finch-rl';
import Signs from './envs.js';

/** The first job to find the file `gate` takes it, leaves its process's id in `gate.held`, and never goes on. */
async function pass(gate) {
  try {
    renameSync(gate, `${gate}.taken`);
  } catch {
    return;
  }
  writeFileSync(`${gate}.taken`, String(process.pid));
  renameSync(`${gate}.taken`, `${gate}.held`);
  await new Promise(() => {});
}

export class Gated extends Signs {
  async reset(options) {
    await pass(this.options.gate);
    return super.reset(options);
  }
}

export async function gatedReward(completion, _answer, _question, _row, { gate }) {
  await pass(gate);
  return (completion.charCodeAt(0) || 0) / 100;
}

const ROWS = Array.from({ length: 18 }, (_, i) => ({ question: `${i}`, answer: 'xyz'[i % 3] }));
const gatedEnv = (gate) => finch.makeEnv(import.meta.url, { exportName: 'Gated', numEnvs: 4, options: { gate } });
const common = () => ({ mutation: new finch.Mutations({ none: 0 }), verbose: false });
const members = { size: 3, seed: 5, net: { hidden: [48, 48], maxWidth: 64 } };

/** Each trains for five generations. `root` holds the folder `model`. */
export const RUNS = {
  async onPolicy(_root, gate, options) {
    const env = await gatedEnv(gate);
    const pop = finch.createPopulation(finch.PPO, { env, ...members, hp: { batchSize: 64, updateEpochs: 2 } });
    return finch.trainOnPolicy({ env, pop, maxSteps: 1280, evoSteps: 256, ...common(), ...options });
  },
  async offPolicy(_root, gate, options) {
    const env = await gatedEnv(gate);
    const pop = finch.createPopulation(finch.DQN, { env, ...members, hp: { batchSize: 32, learnStep: 8 } });
    // It wraps in the second generation.
    const memory = new finch.PrioritizedReplayBuffer({ capacity: 1100, nStep: 3 });
    return finch.trainOffPolicy({ env, pop, memory, maxSteps: 1280, evoSteps: 256, ...common(), ...options });
  },
  async llm(root, gate, options) {
    const model = await finch.loadModel(join(root, 'model'));
    const env = new finch.ReasoningGym({
      trainDataset: ROWS.slice(0, 12),
      testDataset: ROWS.slice(12),
      batchSize: 3,
      rewardFn: { module: import.meta.url, exportName: 'gatedReward', options: { gate } },
    });
    const pop = finch.createPopulation(finch.GRPO, { model, size: 3, seed: 5, hp: { groupSize: 4, maxNewTokens: 2 } });
    return finch.finetuneLlmReasoning({ env, pop, maxSteps: 10, evoSteps: 2, ...common(), ...options });
  },
};
