// Finch's own CUDA back end, without a card: on the stand-in driver, and with NVIDIA's own compiler and libraries.
import { readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import 'finch-rl';
import { describe, expect, it } from 'vitest';
import { KERNELS } from '#src/engine/cuda/kernels.js';
import { cudaAddon } from '#src/node/gpu/cuda/addon.js';
import { compileKernels, kernelSource } from '#src/node/gpu/cuda/compiler.js';
import { openLibrary } from '#src/node/gpu/cuda/libraries.js';
import { cudaPackages, gpuEnv } from '../../scripts/gpu-env.mjs';
import { ROOT, runNode, scratch } from '../support/helpers.js';
import { writeTinyModel } from '../support/tiny-model.js';

const ORDERS = ['ascending', 'descending'];
const standIn = (variables = {}) => ({ env: { ...gpuEnv('cuda'), ...variables } });
const runCases = (variables, ...args) =>
  runNode(['--import', 'tsx', 'test/gpu/kernels.ts', 'small', ...args], standIn(variables));
const runScript = (script, variables) =>
  runNode(['--input-type=module', '-e', `import * as finch from 'finch-rl';\n${script}`], standIn(variables));

describe("NVIDIA's own libraries, installed with pip", () => {
  process.env.PYTHONPATH = cudaPackages();
  const [nvrtc, cublas] = ['nvrtc', 'cublas'].map((name) => openLibrary(cudaAddon(), name, 13));

  it.each([80, 90, 120])('compile every kernel for sm_%i', (capability) => {
    const image = Buffer.from(compileKernels(nvrtc, kernelSource(), capability));
    expect(image.toString('latin1', 1, 4)).toBe('ELF');
    expect(Object.keys(KERNELS).filter((name) => !image.includes(`.text.${name}\0`))).toEqual([]);
  });

  it('give PTX for a card that is newer than they are', () => {
    expect(Buffer.from(compileKernels(nvrtc, kernelSource(), 990)).toString()).toMatch(
      /\.target sm_12\d[\s\S]*\.entry attend\(/,
    );
  });

  it('have every function of cuBLAS that Finch calls', () => {
    const names = readFileSync(join(ROOT, 'src/node/gpu/cuda/driver.ts'), 'utf8').match(/(?<=')cublas\w+(?=')/g);
    expect(names.length).toBeGreaterThan(5);
    for (const name of names) expect(cublas.address(name)).toBeGreaterThan(0);
  });
});

describe("gpu:check's cases", () => {
  it.each([
    ...ORDERS.map((STAND_IN_ORDER) => ({ STAND_IN_ORDER })),
    { FINCH_CUDA_ISOLATE: '1', FINCH_CUDA_EXACT: '1' },
  ])('pass with %j', async (variables) => {
    const { status, stdout, stderr } = await runCases(variables);
    expect(stdout.split('\n').filter((line) => line.includes('"ok":false'))).toEqual([]);
    expect(status, stderr).toBe(0);
    expect(stdout).toContain('"name":"every kernel ran","ok":true');
  });

  it.each([
    ['a missing barrier', 'norms', 'partial[t] = value;\n  __syncthreads();', 'partial[t] = value;'],
    [
      'a barrier that is missing before a write',
      'attention with',
      'count, factors);\n      __syncthreads();',
      'count, factors);',
    ],
    ['a write past the end', 'Adam', 'if (i >= launch.p[0]) return;', 'if (i > launch.p[0]) return;'],
    ['a read past the end', 'element-wise', 'if (i < elements) operands', 'if (i <= elements + 8) operands'],
  ])('fail with %s', async (_, pattern, right, wrong) => {
    expect(kernelSource()).toContain(right);
    const folder = scratch();
    writeFileSync(join(folder, 'planted.cu'), kernelSource().replace(right, wrong));
    const outcomes = [];
    for (const STAND_IN_ORDER of ORDERS) {
      const variables = { STAND_IN_ORDER, FINCH_CUDA_ISOLATE: '1', XDG_CACHE_HOME: folder };
      const { status, stderr } = await runCases(variables, pattern, join(folder, 'planted.cu'));
      expect(stderr).not.toContain('could not compile');
      outcomes.push(status);
    }
    expect(outcomes).not.toEqual([0, 0]);
  });
});

const trainPpo = (options = 'maxSteps: 100', hp = '') => `
  const env = await finch.makeEnv('CartPole-v1');
  const pop = finch.createPopulation(finch.PPO, { env, size: 1, hp: { learnStep: 64, batchSize: 64, updateEpochs: 1, ${hp} } });
  console.log((await finch.trainOnPolicy({ env, pop, device: 'cuda', workers: 0, ${options} })).stopReason);`;

const finetune = (model, hp, options = '') => `
  const model = await finch.loadModel(${JSON.stringify(model)});
  const rows = (length) => ['1', '2', '3'].map((prompt) => ({ prompt, response: prompt.repeat(length) }));
  const pop = finch.createPopulation(finch.SFT, { model, size: 1, hp: { ${hp} } });
  const run = (length, more) => finch.finetuneLlmSft({ pop, device: 'cuda', verbose: false, evoSteps: 1, ${options} ...more,
    env: new finch.SftGym({ trainDataset: rows(length).slice(1), testDataset: rows(2).slice(0, 1), batchSize: 1 }) });`;

describe('before training', () => {
  const failureOf = async (script, variables) => {
    const { status, stderr } = await runScript(script, variables);
    expect(status).toBe(1);
    expect(stderr).not.toMatch(/Training \d/);
    return stderr;
  };

  it('names a missing driver', async () => {
    expect(await failureOf(trainPpo(), { FINCH_CUDA_PATH: scratch() })).toMatch(
      /NVIDIA's driver, libcuda.so.1, was not found. Install/,
    );
  });

  it('names a missing library, and doctor gives the command that installs it', async () => {
    const FINCH_CUDA_PATH = scratch();
    for (const name of ['libcuda.so.1', 'libnvrtc.so.13'])
      symlinkSync(join(gpuEnv('cuda').FINCH_CUDA_PATH, name), join(FINCH_CUDA_PATH, name));
    const advice =
      /libcublas.so of CUDA 13 or 12 is not in FINCH_CUDA_PATH.*pip install nvidia-cuda-nvrtc-cu12 nvidia-cublas-cu12/;
    expect(await failureOf(trainPpo(), { FINCH_CUDA_PATH })).toMatch(advice);
    expect((await runNode(['dist/cli/main.js', 'doctor'], standIn({ FINCH_CUDA_PATH }))).stdout).toMatch(advice);
    expect((await runNode(['dist/cli/main.js', 'doctor'], standIn())).stdout).toMatch(
      /cuda +a stand-in.*sm_90, 8.6 GB.*NVRTC 13.0 at .*cuBLAS 13/,
    );
  });

  it('names a card that is too old', async () => {
    expect(await failureOf(trainPpo(), { STAND_IN_CAPABILITY: '75' })).toMatch(
      /compute capability 7.5, and Finch needs 8.0/,
    );
  });

  it('names a batch or a model that does not fit, with the sizes', async () => {
    const small = { STAND_IN_MEMORY: '60000000' };
    expect(await failureOf(trainPpo('maxSteps: 1e6, evoSteps: 1e6', 'learnStep: 1e6, batchSize: 1e6'), small)).toMatch(
      /a batch of 1000000 rows needs at least 528 MB.*the GPU has 60 MB/,
    );
    const model = writeTinyModel(scratch(), { width: 1024, layers: 2 });
    expect(await failureOf(`${finetune(model, '')} await run(2);`, small)).toMatch(
      /needs 76 MB.*the GPU has 60 MB. Use a smaller model/,
    );
  });

  it('names an operation that does not compile, and does not run it on the CPU', async () => {
    const script = `
      const { definition } = finch.DQN;
      const [[name, own]] = Object.entries(definition.losses);
      const loss = (context) => finch.tf.sum(finch.tf.atan(context.nets[Object.keys(context.nets)[0]](context.batch.observation)));
      const Odd = finch.defineAlgorithm({ ...definition, name: 'Odd', module: undefined, losses: { [name]: { ...own, loss } } });
      const env = await finch.makeEnv('CartPole-v1');
      await finch.trainOffPolicy({ env, pop: finch.createPopulation(Odd, { env, size: 1 }), maxSteps: 200, device: 'cuda', workers: 0, verbose: false });`;
    expect(await failureOf(script)).toMatch(
      /device 'cuda' runs only compiled functions, and can't compile the kernel Atan/,
    );
  });
});

it('running out of memory in a run is an error that keeps the checkpoint', async () => {
  const runDir = scratch();
  const script = `
    import { openGpu } from '#src/engine/index.js';
    const { driver, pool } = (await openGpu('cuda')).stream;
    // Another program takes the card's memory after the first generation.
    let taken;
    const onGeneration = () => { pool.trim(0); taken ??= driver.allocate(driver.memory().free); };
    const env = await finch.makeEnv('CartPole-v1');
    const pop = finch.createPopulation(finch.PPO, { env, size: 1, hp: { learnStep: 64, batchSize: 64, updateEpochs: 1 } });
    const options = { env, pop, device: 'cuda', workers: 0, maxSteps: 192, evoSteps: 64, verbose: false, runDir: ${JSON.stringify(runDir)} };
    await finch.trainOnPolicy({ ...options, onGeneration }).catch((error) => console.log(error.message));
    driver.dispose(taken);
    const generations = [];
    await finch.trainOnPolicy({ ...options, resume: options.runDir, onGeneration: ({ generation }) => void generations.push(generation) });
    console.log(generations.join());`;
  const { stdout, stderr } = await runScript(script, { STAND_IN_MEMORY: '100000000' });
  expect(stdout, stderr).toMatch(
    /The GPU is out of memory: .* needs \d+ kB, and 0 kB of its 100 MB are free.*\n2,3\n$/,
  );
});

it('threads share one copy of a model, and give all their memory back', async () => {
  const model = writeTinyModel(scratch(), { width: 512, layers: 4, dtype: 'BF16' });
  const script = `
    import { openGpu } from '#src/engine/index.js';
    import { modelBytes } from '#src/llm/limits.js';
    ${finetune(model, 'microBatchTokens: 32')}
    pop.push(pop[0].clone());
    const { driver } = (await openGpu('cuda')).stream;
    const before = driver.memory().free;
    const used = [];
    for (const workers of [1, 2]) await run(2, { workers, maxSteps: 3, onGeneration: () => void (used[workers] = before - driver.memory().free) });
    console.log(JSON.stringify({ one: used[1], two: used[2], left: before - driver.memory().free, model: modelBytes(model.runtime.model) }));`;
  const { stdout, stderr } = await runScript(script);
  expect(stdout, stderr).not.toBe('');
  const { one, two, left, model: bytes } = JSON.parse(stdout);
  // Each thread has the same workspace and pool, so two threads take twice what one does, less one model.
  expect((2 * one - two) / bytes).toBeCloseTo(1, 1);
  expect(left).toBe(0);
});

it('caches the compiled kernels, and compiles them again if the file is damaged', async () => {
  const XDG_CACHE_HOME = scratch();
  expect((await runScript(trainPpo(), { XDG_CACHE_HOME })).stdout).toBe('maxSteps\n');
  // Without a PATH, the stand-in for NVRTC has no compiler.
  expect((await runScript(trainPpo(), { XDG_CACHE_HOME, PATH: '/nowhere' })).stdout).toBe('maxSteps\n');
  const folder = join(XDG_CACHE_HOME, 'finch/cuda');
  const [file] = readdirSync(folder).map((name) => join(folder, name));
  writeFileSync(file, readFileSync(file).subarray(0, 1000));
  expect((await runScript(trainPpo(), { XDG_CACHE_HOME })).stdout).toBe('maxSteps\n');
});

it.each(['gemma3_text', 'phi3', 'mistral', 'smollm3'])('%s generates and learns as on the CPU', async (family) => {
  const script = `
    const model = await finch.loadModel(${JSON.stringify(writeTinyModel(scratch(), { family }))});
    const results = [];
    for (const device of ['cpu', 'cuda']) {
      const [agent] = finch.createPopulation(finch.SFT, { model, size: 1, seed: 1, lora: { targetModules: 'all-linear' } });
      const turns = await agent.complete(['what is 1 + 2?', 'what is 3?'], { device, minNewTokens: 8, maxNewTokens: 8 });
      const batch = turns.map(({ prompt, completion }) => ({ prompt, completion }));
      const { loss, gradNorm } = await agent.learn(batch, { device });
      results.push([loss, gradNorm, ...turns.flatMap(({ logProbs }) => [...logProbs])]);
    }
    console.log(JSON.stringify(results));`;
  const { stdout, stderr } = await runScript(script);
  expect(stdout, stderr).not.toBe('');
  const [expected, actual] = JSON.parse(stdout);
  expect(expected).toHaveLength(18);
  expect(actual).toBeAllClose(expected, { absolute: 1e-4, relative: 1e-4 });
});
