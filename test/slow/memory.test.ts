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

it('a buffer of a million transitions is in memory once for 8 members on 2 workers', async () => {
  const script = `import * as f from 'finch-rl';
    const env = await f.makeEnv('test/modules/envs.js', { numEnvs: 8, exportName: 'Wide' });
    const memory = new f.ReplayBuffer({ capacity: 1e6 });
    let cpu = process.cpuUsage();
    await f.trainOffPolicy({
      env, memory, pop: f.createPopulation(f.DQN, { env, size: 8, seed: 1, search: false, hp: { learnStep: 16 } }), workers: 2, verbose: false,
      maxSteps: 150_000, evoSteps: 5000,
      onGeneration() {
        console.log(JSON.stringify({ size: memory.size, rss: process.memoryUsage.rss(), cpu: process.cpuUsage(cpu).user }));
        cpu = process.cpuUsage();
      },
    });`;
  const rows = (await runNode(['--input-type=module', '-e', script])).stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const raw = 4 * (2 * 64 + 2) + 1;
  const [early, full] = [rows[3], rows.at(-1)];
  const share = (full.rss - early.rss) / (raw * (full.size - early.size));
  console.log(
    `memory grew by ${share.toFixed(2)} of the raw bytes; processor ms per generation: ${rows.map(({ cpu }) => Math.round(cpu / 1000)).join(' ')}`,
  );
  expect(full.size).toBe(1e6);
  expect(share).toBeGreaterThan(0.8);
  expect(share).toBeLessThan(1.3);
});

it('a buffer of more than 4 GiB reaches its jobs whole', async () => {
  // Cut to 32 bits, its length would be that of 10 transitions.
  const script = `import * as f from 'finch-rl';
    const env = await f.makeEnv('CartPole-v1', { numEnvs: 4 });
    const memory = new f.ReplayBuffer({ capacity: 107_374_193 });
    const { fitnesses } = await f.trainOffPolicy({ env, memory, pop: f.createPopulation(f.DQN, { env, size: 1 }), maxSteps: 600, evoSteps: 200, workers: 1 });
    console.log(fitnesses.flat().filter(Number.isFinite).length);`;
  expect((await runNode(['--input-type=module', '-e', script])).stdout).toBe('3\n');
});
