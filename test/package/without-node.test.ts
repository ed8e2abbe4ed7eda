import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runInNewContext } from 'node:vm';
import { build } from 'esbuild';
import { expect, it } from 'vitest';
import { ROOT } from '../support/helpers.js';

const PROGRAM = `
  import { DQN } from './algorithms/dqn.ts';
  import { makeEnv } from './envs/make-env.ts';
  import { createAgents } from './src/agent/population.ts';
  import { ReplayBuffer } from './src/buffers/replay.ts';
  import { kernelInfo } from './src/engine/kernels.ts';
  import { wasmBinary } from './src/engine/wasm.ts';

  wasmBinary.provide(() => kernelBytes);
  globalThis.result = (async () => {
    const env = await makeEnv('PixelCatch-v0', { options: { size: 8 } });
    const [agent] = createAgents({ algorithm: DQN }, { env, size: 1, seed: 1 });
    const memory = new ReplayBuffer({ capacity: 64 });
    let observation = env.reset({ seed: 1 }).observations.slice();
    for (let step = 0; step < 16; step++) {
      const action = agent.act(observation);
      const { observations, rewards, terminated } = env.step([action]);
      const nextObservation = observations.slice();
      memory.add({ observation, action, reward: rewards[0], nextObservation, terminated: terminated[0] === 1 });
      observation = nextObservation;
    }
    const batch = memory.sample(8);
    const losses = [];
    for (let update = 0; update < 30; update++) losses.push((await agent.learn(batch)).loss);
    return { build: kernelInfo().build, losses };
  })();`;

const RUN = `
  import { PPO } from './algorithms/ppo.ts';
  import { makeEnv } from './envs/make-env.ts';
  import { wasmBinary } from './src/engine/wasm.ts';
  import { Mutations } from './src/evolution/mutations.ts';
  import { createPopulation } from './src/training/api/create-population.ts';
  import { trainOnPolicy } from './src/training/api/training-functions.ts';
  import { runHost } from './src/training/setup.ts';

  const generations = [];
  const nothing = async () => {};
  const generation = async (run) => generations.push(run.history.length);
  const outputs = { start: nothing, progress: nothing, generation, finish: nothing, end: nothing, close: nothing };
  wasmBinary.provide(() => kernelBytes);
  runHost.provide({ assertCanTrain() {}, openOutputs: async () => outputs });
  globalThis.result = (async () => {
    const env = await makeEnv('CartPole-v1', { numEnvs: 8 });
    const pop = createPopulation(PPO, { env, size: 2, seed: 1 });
    const options = { env, pop, mutation: new Mutations(), maxSteps: 8192, evoSteps: 4096, workers: 0 };
    return { generations, fitness: (await trainOnPolicy(options)).eliteFitness };
  })();`;

/** Bundles a program for a browser, and runs it with none of Node's globals. Resolves to its global `result`. */
async function inPage(contents, setUp = '') {
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: ROOT },
    bundle: true,
    platform: 'browser',
    define: { 'import.meta.url': '"https://example.com/bundle.js"' },
    write: false,
  });
  const timers = { setTimeout, clearTimeout, setInterval, clearInterval, performance };
  const web = { URL, TextEncoder, TextDecoder, AbortController, AbortSignal, crypto, console, ...timers };
  const page = { ...web, structuredClone, kernelBytes: readFileSync(join(ROOT, 'dist/kernels.wasm')) };
  // Node's structuredClone makes its copies with the test's own classes, so the page is given those too.
  const classes = { Float32Array, Float64Array, Int32Array, Uint8Array };
  const globals = 'globalThis.window = globalThis.self = globalThis; globalThis.document = {};';
  return runInNewContext(`${globals}${setUp}\n${outputFiles[0].text}\nresult`, { ...page, ...classes });
}

it("a browser's bundle learns on a built-in environment, given only the bytes of the kernels", async () => {
  // A page without cross-origin isolation has no shared memory.
  const result = await inPage(PROGRAM, 'delete globalThis.SharedArrayBuffer;');
  expect(result.build).toBe('wasm');
  expect(result.losses.at(-1)).toBeLessThan(result.losses[0]);
});

it("a browser's bundle evolves a population, with outputs that the page hands in", async () => {
  const { generations, fitness } = await inPage(RUN);
  expect([...generations]).toEqual([1, 2]);
  // Random play balances the pole for about 22 steps.
  expect(fitness).toBeGreaterThan(60);
});
