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

it("a browser's bundle learns on a built-in environment, given only the bytes of the kernels", async () => {
  const { outputFiles } = await build({
    stdin: { contents: PROGRAM, resolveDir: ROOT },
    bundle: true,
    platform: 'browser',
    define: { 'import.meta.url': '"file:///bundle.js"' },
    write: false,
  });
  // A page without cross-origin isolation: none of Node's globals, and no shared memory.
  const web = { URL, TextEncoder, TextDecoder, AbortSignal, crypto, structuredClone, performance, setTimeout, console };
  const page = { ...web, kernelBytes: readFileSync(join(ROOT, 'dist/kernels.wasm')) };
  const setUp = `
    globalThis.window = globalThis.self = globalThis;
    globalThis.document = {};
    delete globalThis.SharedArrayBuffer;`;
  const result = await runInNewContext(`${setUp}\n${outputFiles[0].text}\nresult`, page);
  expect(result.build).toBe('wasm');
  expect(result.losses.at(-1)).toBeLessThan(result.losses[0]);
});
