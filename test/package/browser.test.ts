import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { serialize } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import * as inNode from 'finch-rl';
import { beforeAll, describe, expect, it, vi } from 'vitest';
import { ROOT, SMALL, scratch } from '../support/helpers.js';

async function bundled(contents, options = {}) {
  const stdin = { contents, resolveDir: ROOT };
  const { outputFiles, warnings } = await build({ stdin, bundle: true, write: false, ...options });
  expect(warnings).toEqual([]);
  return outputFiles[0].text;
}

it('the spaces and Random add under 20 kB, gzipped', async () => {
  const names = 'Box, Dict, Discrete, MultiBinary, MultiDiscrete, Random, Tuple';
  const code = await bundled(`export { ${names} } from 'finch-rl';`, { minify: true, globalName: 'finch' });
  expect(gzipSync(code).length).toBeLessThan(20_000);
  const { Box, Discrete, Random } = runInNewContext(`${code}; finch`);
  const bounds = { low: 0, high: 1, shape: [2] };
  expect([...new Box(bounds).sample(new Random(1))]).toEqual(new inNode.Box(bounds).sample(new inNode.Random(1)));
  expect(() => new Discrete(0)).toThrow('Discrete: n must be at least 1, got 0');
  expect(() => new Box({ ...bounds, shap: [2] })).toThrow('unknown key "shap". Did you mean "shape"?');
});

describe("the browser's entry, with none of Node's globals and no shared memory", () => {
  const structuredClone = vi.fn(globalThis.structuredClone);
  let finch: typeof inNode;
  let cartPole: { env: inNode.VectorEnv; pop: inNode.Agent[] };

  beforeAll(async () => {
    const code = await bundled("export * from 'finch-rl';", { globalName: 'finch' });
    const timers = { setTimeout, clearTimeout, setInterval, clearInterval, performance, MessageChannel };
    const web = { URL, TextEncoder, TextDecoder, AbortController, AbortSignal, atob, crypto, console, structuredClone };
    // Node's structuredClone makes its copies with the test's own classes, so the page is given those too.
    const classes = { ArrayBuffer, Float32Array, Float64Array, Int32Array, Uint8Array };
    const page = 'globalThis.window = globalThis.self = globalThis; var document = {}; delete self.SharedArrayBuffer;';
    finch = runInNewContext(`${page}\n${code}; finch`, { ...timers, ...web, ...classes });
    const env = await finch.makeEnv('CartPole-v1', { numEnvs: 4 });
    cartPole = { env, pop: finch.createPopulation(finch.PPO, { env, size: 2, seed: 1, ...SMALL }) };
  });

  it("has Node's exports", () => {
    const kinds = (entry) => Object.fromEntries(Object.keys(entry).map((name) => [name, typeof entry[name]]));
    expect(kinds(finch)).toEqual(kinds(inNode));
  });

  it.each(['loadModel', 'finetuneLlmSft', 'exportPolicy', 'loadReasoningTask', 'AgentTrainer'])(
    'says that %s needs Node',
    (name) => {
      expect(() => finch[name]()).toThrow(`${name} needs Node.js`);
      expect(() => new finch[name]()).toThrow(`${name} needs Node.js`);
    },
  );

  it.each(
    Object.entries({
      runDir: 'run',
      resume: 'run',
      saveElite: true,
      checkpoint: 100,
      logCsv: 'log.csv',
      report: true,
      tensorboard: true,
      wb: true,
      workers: 2,
    }),
  )('refuses the option %s by name', (name, value) =>
    expect(finch.trainOnPolicy({ ...cartPole, [name]: value })).rejects.toThrow(`trainOnPolicy: ${name} needs Node.js`),
  );

  it('refuses files, modules, Python and GPUs', async () => {
    await expect(cartPole.pop[0].save('agent.safetensors')).rejects.toThrow(/needs Node.js.*toBytes/);
    await expect(finch.loadAgent('agent.safetensors')).rejects.toThrow(/needs Node.js.*loadAgent\(bytes\)/);
    await expect(finch.makeEnv('./game.js')).rejects.toThrow('needs Node.js');
    await expect(finch.makeEnv('gymnasium:CartPole-v1')).rejects.toThrow('needs Node.js');
    await expect(finch.trainOnPolicy({ ...cartPole, device: 'webgpu' })).rejects.toThrow('needs Node.js');
  });

  it('trains, tells its loggers, and gives bytes that Node reads and writes back the same', async () => {
    const calls = [];
    const logger = Object.fromEntries(['start', 'generation', 'end'].map((name) => [name, () => calls.push(name)]));
    const options = { maxSteps: 512, evoSteps: 256, workers: 0, report: false, verbose: false, loggers: [logger] };
    const { elite } = await finch.trainOnPolicy({ ...cartPole, ...options, mutation: new finch.Mutations() });
    expect(calls).toEqual(['start', 'generation', 'generation', 'end']);
    expect(elite.steps).toBeGreaterThan(0);
    const path = join(scratch(), 'agent.safetensors');
    await (await inNode.loadAgent(elite.toBytes())).save(path);
    expect(readFileSync(path).equals(elite.toBytes())).toBe(true);
    expect((await finch.loadAgent(readFileSync(path))).value([0, 0, 0, 1])).toBe(elite.value([0, 0, 0, 1]));
  });

  it('does not copy the replay buffer into each job', async () => {
    const { env } = cartPole;
    const pop = finch.createPopulation(finch.DQN, { env, size: 1, seed: 1, net: SMALL.net });
    const memory = new finch.ReplayBuffer({ capacity: 100_000 });
    structuredClone.mockClear();
    await finch.trainOffPolicy({ env, pop, memory, maxSteps: 200, evoSteps: 100, verbose: false });
    expect(Math.max(...structuredClone.mock.calls.map(([value]) => serialize(value).length))).toBeLessThan(100_000);
  });

  it('leaves no import() for a bundler to split off, which Vite refuses in a Web Worker', () =>
    expect(readFileSync(join(ROOT, 'dist/browser/main.js'), 'utf8')).not.toMatch(/[^\w.`]import\(/));
});

it('loadAgent takes an ArrayBuffer or a view at any offset, and says what is wrong with other bytes', async () => {
  const { createPopulation, DQN, loadAgent, makeEnv } = inNode;
  const [agent] = createPopulation(DQN, { env: await makeEnv('CartPole-v1'), size: 1, seed: 1 });
  const bytes = agent.toBytes();
  const shifted = new Uint8Array(bytes.length + 3).subarray(3);
  shifted.set(bytes);
  for (const given of [bytes.buffer, shifted]) expect((await loadAgent(given)).weights()).toEqual(agent.weights());
  await expect(loadAgent(bytes.subarray(0, -1))).rejects.toThrow('the agent in these bytes: it is truncated');
  await expect(loadAgent(bytes.with(-1, bytes.at(-1) ^ 1))).rejects.toThrow('do not match their checksum');
  await expect(loadAgent(Buffer.from('<!doctype html>'))).rejects.toThrow('it is not a safetensors file');
  await expect(loadAgent(bytes, { model: 'base' })).rejects.toThrow('but bytes were given');
});
