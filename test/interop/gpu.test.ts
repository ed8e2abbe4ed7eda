// No GPU is needed: each backend's real code runs, over a CPU that stands in for one.

import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { createPopulation, makeEnv, PPO, trainOnPolicy } from 'finch-rl';
import { beforeAll, describe, expect, it } from 'vitest';
import { gpuEnv } from '../../scripts/gpu-env.mjs';
import { ROOT, runNode } from '../support/helpers.js';
import { startRedis, startWorker, stop } from './cluster-support.js';

const ALGORITHMS = [
  'PPO, Dict observations and MultiDiscrete actions',
  ...['elu', 'silu', 'gelu', 'leakyRelu', 'sigmoid'].map((activation) => `DQN, ${activation}`),
  ...[
    'PPO',
    'PPO, continuous',
    'PPO, LSTM',
    'PPO, custom network',
    'DQN',
    'DQN, CNN',
    'RainbowDQN',
    'DDPG',
    'TD3',
    'SAC',
  ],
  "a user's algorithm",
  ...['CQN', 'TD3BC', 'MADDPG', 'MATD3', 'IPPO', 'GRPO', 'LLMPPO', 'LLMREINFORCE', 'DPO', 'SFT'],
];

const train = (device, options = 'maxSteps: 100') => `
  import { createPopulation, makeEnv, PPO, trainOnPolicy } from 'finch-rl';
  const env = await makeEnv('CartPole-v1');
  const pop = createPopulation(PPO, { env, size: 2, hp: { learnStep: 64, batchSize: 64, updateEpochs: 1 } });
  console.log((await trainOnPolicy({ env, pop, device: '${device}', ${options} })).stopReason);`;

describe.each([
  ['cuda', 'cuda', { STAND_IN_ORDER: 'ascending' }],
  ['cuda', 'cuda', { STAND_IN_ORDER: 'descending' }],
  ['tensorflow', 'cuda', {}],
  ['webgpu', 'webgpu', {}],
])('%s, as device %s with %j', (backEnd, device, variables) => {
  const deviceEnv = () => ({ ...gpuEnv(backEnd), ...variables });
  const results = new Map();
  const resultOf = (name) => {
    expect(results.get(name).error).toBeUndefined();
    return results.get(name);
  };

  // Whole runs take minutes in software, and the code around the updates is the same for every back end.
  const runs = backEnd === 'cuda' ? ['PPO', 'PPO that shares', 'prioritised DQN', 'GRPO'] : ['PPO'];

  beforeAll(async () => {
    const args = ['--import', 'tsx', 'test/gpu/learners.ts', device, `^(?!training )|^training (${runs.join('|')})$`];
    const { stdout } = await promisify(execFile)(process.execPath, args, {
      cwd: ROOT,
      env: { ...process.env, ...deviceEnv() },
    });
    for (const result of stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)))
      results.set(result.name, result);
  });

  it.each(ALGORITHMS)('updates %s as the CPU does, and leaves no tensor behind', (name) => {
    const { moved, weights, gradient, logged, leaked } = resultOf(`update ${name}`);
    expect(moved).toBeGreaterThan(5e-4);
    for (const gap of [weights, gradient, logged]) expect(gap).toBeLessThan(1e-4);
    expect(leaked).toBe(0);
  });

  it.each([
    'generation',
    'generation with top-k, top-p and a least length',
    'generation with a cache that grows and overflows',
  ])('%s gives the tokens of the CPU', (name) => {
    const { tokens, logProbs, leaked = 0 } = resultOf(name);
    expect([tokens, leaked]).toEqual([0, 0]);
    expect(logProbs).toBeLessThan(1e-4);
  });

  it.each(runs)('trains %s as the CPU does, inline and on threads', (name) => {
    const { inline, threads, leaked } = resultOf(`training ${name}`);
    for (const gap of [inline, threads]) {
      // Its rounding differs, so the very same bits would mean that the CPU engine ran.
      expect(gap).toBeGreaterThan(0);
      expect(gap).toBeLessThan(1e-4);
    }
    expect(leaked).toBe(0);
  });

  it('uploads a member once for each job, and reads once for each rollout and once at the end', () => {
    const jobs = 4;
    expect(resultOf('transfers')).toMatchObject({ uploads: 3 * jobs, reads: 3 * jobs });
  });

  it("leaves the user's backend and tensors as they were", () => {
    expect(resultOf('own tensors')).toMatchObject({ backend: 'cpu', half: 1 });
  });

  it(`acts on many rows on ${backEnd === 'cuda' ? 'the device' : 'the CPU'}`, () => {
    const { outputs } = resultOf('acting on many rows');
    expect([outputs > 0, outputs < 1e-4]).toEqual([backEnd === 'cuda', true]);
  });

  if (backEnd === 'cuda')
    it('replays most updates as graphs', () => expect(resultOf('transfers').replays).toBeGreaterThan(0.75 * 4 * 8));

  if (backEnd === 'tensorflow')
    it('says that it is in use', async () => {
      const { stdout, stderr } = await runNode(['--input-type=module', '-e', train(device)], { env: deviceEnv() });
      expect(stdout).toBe('maxSteps\n');
      expect(stderr).toMatch(/device 'cuda' uses @tensorflow\/tfjs-node-gpu.*own CUDA back end is not available/);
    });

  if (device === 'webgpu')
    it('frees the pooled buffers of earlier shapes', () => {
      // Each of the twelve shapes leaves 10 MB.
      expect(resultOf('pooled memory').most).toBeGreaterThan(10e6);
      expect(resultOf('pooled memory').most).toBeLessThan(60e6);
    });

  if (device === 'webgpu')
    it('reports a failed allocation', () =>
      expect(resultOf('too much memory').failure).toMatch(/WebGPU failed.*limit/));

  it('stops in the middle of a job on worker threads', async () => {
    const script = train(device, 'maxSteps: 1e6, workers: 2, signal: AbortSignal.timeout(3000)');
    const { status, stdout } = await runNode(['--input-type=module', '-e', script], { env: deviceEnv() });
    expect([status, stdout]).toEqual([0, 'aborted\n']);
  });

  it('refuses a CPU that stands in for a GPU, before training', async () => {
    const env = { ...deviceEnv(), FINCH_SOFTWARE_GPU: '' };
    const { status, stderr } = await runNode(['--input-type=module', '-e', train(device)], { env });
    expect(status).toBe(1);
    expect(stderr).toMatch(new RegExp(`device '${device}' (found no GPU, only|is not available:) .*Install`));
    expect(stderr).not.toMatch(/Training 2/);
  });
});

it("uses the devices of a cluster's workers, and needs none on the coordinator", async () => {
  const { url } = await startRedis();
  const env = await makeEnv('CartPole-v1', { numEnvs: 4 });
  const pop = createPopulation(PPO, { env, size: 2, seed: 1, hp: { learnStep: 64, batchSize: 64, updateEpochs: 1 } });
  const weightsAfter = async (options) => {
    const { population } = await trainOnPolicy({ env, pop, maxSteps: 128, verbose: false, ...options });
    return population.flatMap((agent) => [...agent.weights().actor]);
  };
  const remote = { device: 'cuda', cluster: { url } };

  const bare = await startWorker(url, ROOT);
  await expect(weightsAfter(remote)).rejects.toThrow(/device 'cuda' is not available/);
  await stop(bare, 'SIGTERM');

  await startWorker(url, ROOT, { env: gpuEnv('cuda') });
  const [actual, expected] = [await weightsAfter(remote), await weightsAfter({})];
  expect(actual).toBeAllClose(expected, { absolute: 1e-4 });
  expect(actual).not.toEqual(expected);
});
