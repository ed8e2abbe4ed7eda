import { expect, it } from 'vitest';
import { runNode } from '../support/helpers.js';

it.each([0, 2])(
  'memory stays flat, and under 500 MB, over 500 generations of architecture mutations on %i workers',
  async (workers) => {
    const script = `import * as f from 'finch-rl';
    const env = await f.makeEnv('CartPole-v1', { numEnvs: 8 });
    await f.trainOnPolicy({
      env, pop: f.createPopulation(f.PPO, { env, size: 4, seed: 1 }), workers: ${workers}, verbose: false,
      mutation: new f.Mutations({ none: 0, architecture: 0.7, parameters: 0, hyperparameters: 0.3 }),
      maxSteps: 500 * 1024, evoSteps: 1024, onGeneration: () => console.log(process.memoryUsage.rss() / 1e6),
    });`;
    const megabytes = (await runNode(['--input-type=module', '-e', script])).stdout.trim().split('\n').map(Number);
    expect(megabytes).toHaveLength(500);
    const peaks = [0, 1, 2, 3, 4].map((fifth) =>
      Math.round(Math.max(...megabytes.slice(100 * fifth, 100 * fifth + 100))),
    );
    console.log(`${workers} workers, peak MB in each 100 generations: ${peaks.join(', ')}`);
    expect(Math.max(...peaks)).toBeLessThan(500);
    expect(peaks[4]).toBeLessThan(1.15 * Math.max(peaks[1], peaks[2]));
  },
);
