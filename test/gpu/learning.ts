// Trains on a device, and prints the elite's score before and after. Usage: learning.ts DEVICE PPO|GRPO FOLDER
import * as finch from 'finch-rl';
import { startsWithClass } from '../modules/hint.js';
import { writeTinyModel } from '../support/tiny-model.js';

const [device, name, folder] = process.argv.slice(2);
const common = { device, verbose: false };

async function ppo() {
  const env = await finch.makeEnv('CartPole-v1', { numEnvs: 8 });
  const pop = finch.createPopulation(finch.PPO, { env, size: 1, seed: 1 });
  const { elite } = await finch.trainOnPolicy({ env, pop, maxSteps: 15_000, evoSteps: 5000, ...common });
  return Promise.all(
    [pop[0], elite].map(
      async (agent) =>
        (await finch.evaluate(agent, await finch.makeEnv('CartPole-v1'), { episodes: 20, seed: 7 })).mean,
    ),
  );
}

async function grpo() {
  const model = await finch.loadModel(writeTinyModel(folder, {}));
  const rows = Array.from({ length: 30 }, (_, i) => ({
    question: `${Math.floor(i / 3)}${i % 3}`,
    answer: 'xyz'[i % 3],
  }));
  const rewardFn = (completion, answer) => startsWithClass(completion, 'xyz'.indexOf(answer));
  const env = new finch.ReasoningGym({
    trainDataset: rows.slice(0, 24),
    testDataset: rows.slice(24),
    batchSize: 12,
    rewardFn,
  });
  const hp = { lr: 5e-3, groupSize: 16, maxNewTokens: 1, temperature: 5 };
  const pop = finch.createPopulation(finch.GRPO, {
    model,
    size: 1,
    seed: 1,
    hp,
    lora: { targetModules: 'all-linear' },
  });
  const { elite } = await finch.finetuneLlmReasoning({ env, pop, maxSteps: 300, target: 1, ...common });
  return [(await finch.evaluateLlm(pop[0], env)).fitness, (await finch.evaluateLlm(elite, env)).fitness];
}

const [before, after] = await (name === 'PPO' ? ppo() : grpo());
console.log(JSON.stringify({ before, after }));
