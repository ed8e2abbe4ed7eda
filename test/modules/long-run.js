// Takes a run folder and a kind of algorithm. Trains, resuming if it can, and prints a hash of the final members.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import {
  createPopulation,
  DQN,
  Mutations,
  makeEnv,
  PPO,
  PrioritizedReplayBuffer,
  trainOffPolicy,
  trainOnPolicy,
} from 'finch-rl';

const [runDir, kind, workers = 2] = process.argv.slice(2);
const env = await makeEnv('CartPole-v1', { numEnvs: 4 });
const members = { env, size: 3, seed: 5, net: { hidden: [16], maxWidth: 48 } };
const train = kind === 'on-policy' ? trainOnPolicy : trainOffPolicy;
const { population, elite, fitnesses } = await train({
  env,
  ...(kind === 'on-policy'
    ? { pop: createPopulation(PPO, { ...members, hp: { batchSize: 64, updateEpochs: 2 } }) }
    : {
        pop: createPopulation(DQN, { ...members, hp: { batchSize: 32, learnStep: 8 } }),
        memory: new PrioritizedReplayBuffer({ capacity: 2000, nStep: 3 }),
      }),
  mutation: new Mutations(),
  maxSteps: 40 * 256,
  evoSteps: 256,
  evalSteps: 50,
  workers: Number(workers),
  runDir,
  logCsv: true,
  saveElite: true,
  resume: existsSync(`${runDir}/checkpoints/latest.safetensors`) ? runDir : undefined,
  verbose: false,
  // The pause leaves time to be killed before the end, however fast the machine.
  onGeneration: ({ generation }) => {
    console.log(`generation ${generation}`);
    return setTimeout(generation > 36 ? 100 : 0);
  },
});
const hash = createHash('sha256').update(JSON.stringify(fitnesses));
for (const agent of [elite, ...population]) for (const weights of Object.values(agent.weights())) hash.update(weights);
console.log(`hash ${hash.digest('hex')}`);
