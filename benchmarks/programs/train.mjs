// Trains one agent on the calling thread, and prints the seconds that the training call took.
// Usage: node train.mjs SETTINGS_JSON
import { createPopulation, DQN, makeEnv, PPO, ReplayBuffer, SAC, trainOffPolicy, trainOnPolicy } from 'finch-rl';

const { algorithm, numEnvs, hidden, hp, steps, seed, capacity, learningDelay, epsilon, ...settings } = JSON.parse(
  process.argv[2],
);
const env = await makeEnv(settings.env, { numEnvs });
const member = {
  env,
  size: 1,
  seed,
  hp: { maxGradNorm: Infinity, ...hp },
  net: { hidden, activation: /** @type {const} */ ('relu') },
  search: /** @type {const} */ (false),
};
const run = { env, maxSteps: steps, evoSteps: steps, evalLoop: 1, workers: 0, verbose: false };

let start;
if (algorithm === 'PPO') {
  const pop = createPopulation(PPO, member);
  start = performance.now();
  await trainOnPolicy({ ...run, pop });
} else {
  /** @type {Parameters<typeof trainOffPolicy>[0]['pop']} */
  const pop = algorithm === 'DQN' ? createPopulation(DQN, member) : createPopulation(SAC, member);
  const memory = new ReplayBuffer({ capacity });
  const exploration = epsilon === undefined ? {} : { epsStart: epsilon, epsEnd: epsilon };
  start = performance.now();
  await trainOffPolicy({ ...run, ...exploration, pop, memory, learningDelay });
}
console.log((performance.now() - start) / 1000);
