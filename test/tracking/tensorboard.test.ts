import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createPopulation, makeEnv, PPO, trainOnPolicy } from 'finch-rl';
import { expect, it } from 'vitest';
import { scratch } from '../support/helpers.js';

const env = await makeEnv('CartPole-v1');
const pop = createPopulation(PPO, { env, size: 1, net: { hidden: [4] } });
const train = (options) => trainOnPolicy({ env, pop, maxSteps: 16, workers: 0, verbose: false, ...options });

it("replaces another run's events only when told to, and never another tool's", async () => {
  const tensorboard = scratch();
  const foreign = 'events.out.tfevents.1.host';
  writeFileSync(join(tensorboard, foreign), 'theirs');
  await train({ tensorboard });
  await expect(train({ tensorboard })).rejects.toThrow('already holds the events of another run');
  await train({ tensorboard, runDir: scratch(), overwriteCheckpoints: true });
  const sizes = readdirSync(tensorboard).map((name) => statSync(join(tensorboard, name)).size);
  expect(sizes.map(Math.sign)).toEqual([1, 0, 1]);
  await expect(train({ tensorboard: join(tensorboard, foreign) })).rejects.toThrow(/tensorboard: cannot write/);
});
