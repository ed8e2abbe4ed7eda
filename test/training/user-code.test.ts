import { createPopulation, makeEnv, PPO, trainOnPolicy } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import Signs from '../modules/envs.js';
import { scaledRewards } from '../modules/hooks.js';
import reinforce from '../modules/reinforce.js';
import { bitsOf, captureWarnings, moduleUrl, runNode, SMALL, userProject } from '../support/helpers.js';

const coinEnv = (type = '') => `class Coin {
  observationSpace = new Discrete(2);
  actionSpace = new Discrete(2);
  side${type} = 0;
  reset({ seed }${type && ': { seed: number }'}) { this.side = seed % 2; return { observation: this.side }; }
  step(action${type}) { return { observation: 0, reward: Number(action === this.side), terminated: true, truncated: false }; }
}`;
const IMPORTS = "import { Discrete, PPO, createPopulation, makeEnv, trainOnPolicy } from 'finch-rl';";
const training = (source) => `
  const env = await makeEnv(${source}, { numEnvs: 4 });
  const pop = createPopulation(PPO, { env, size: 2, seed: 1, net: { hidden: [8] }, hp: { lr: 0.02, learnStep: 128 } });
  console.log((await trainOnPolicy({ env, pop, maxSteps: 5000, evoSteps: 500, target: 1, workers: 2 })).stopReason);`;

describe("a user's environment, outside the package", () => {
  it.each([
    ['env.mjs', {}, `${IMPORTS} export default ${coinEnv()}`],
    [
      'env.cjs',
      {},
      `module.exports = async () => { const { Discrete } = await import('finch-rl'); return new (${coinEnv()})(); };`,
    ],
    ['env.ts', { type: 'module' }, `${IMPORTS} export default ${coinEnv(': number')}`],
    ['env.ts', {}, `${IMPORTS} export default ${coinEnv(': number')}`],
  ])('trains on worker threads from %s in the package %o', async (name, manifest, text) => {
    const cwd = userProject({
      'package.json': JSON.stringify(manifest),
      [name]: text,
      'train.mjs': IMPORTS + training(`'./${name}'`),
    });
    const { stdout, stderr } = await runNode(['train.mjs'], { cwd });
    expect(stderr).toMatch(/on 2 worker threads/);
    expect(stdout).toBe('target\n');
  });

  it('trains on the calling thread when the script itself defines it, with a line on how to go parallel', async () => {
    const cwd = userProject({ 'train.mjs': IMPORTS + coinEnv() + training('Coin') });
    const { stdout, stderr } = await runNode(['train.mjs'], { cwd });
    expect(stderr).toMatch(/^finch: training on the calling thread, since .*To go parallel/);
    expect(stdout).toBe('target\n');
  });

  const self = `${IMPORTS} export default ${coinEnv()}`;
  it.each([
    ['names the running script', { 'main.mjs': self + training('import.meta.url') }, /is the running script/],
    [
      'names itself while it is imported',
      { 'main.mjs': "import './both.mjs';", 'both.mjs': self + training('import.meta.url') },
      /never finishes loading/,
    ],
    [
      'starts training in every thread that imports it',
      {
        'main.mjs': "import './both.mjs';",
        'both.mjs': `${self} const go = async () => { ${training('import.meta.url')} }; go();`,
      },
      /must not start training when imported/,
    ],
  ])('gets a clear message when it %s', async (_, files, message) => {
    const { status, stderr } = await runNode(['main.mjs'], { cwd: userProject(files) });
    expect(stderr).toMatch(message);
    expect(status).toBe(1);
  });
});

describe("a user's code", () => {
  const options = { maxSteps: 400, evoSteps: 200, verbose: false };

  it('may be a live environment, on which members take turns', async () => {
    const env = new Signs();
    const pop = createPopulation(PPO, { env, size: 2, seed: 1, ...SMALL, hp: { lr: 0.01, learnStep: 128, gamma: 0 } });
    const { stopReason } = await trainOnPolicy({ env, pop, ...options, maxSteps: 10_000, target: 9, workers: 0 });
    expect(stopReason).toBe('target');
  });

  it('gives the same result by module on workers as by closure on the calling thread', async () => {
    const warnings = captureWarnings({ except: /no effect/ });
    const env = { module: moduleUrl('envs.js'), options: { length: 5 } };
    const byModule = await trainOnPolicy({
      env,
      pop: await createPopulation({ module: moduleUrl('reinforce.js') }, { env, size: 2, seed: 1 }),
      collectRolloutsFn: { module: moduleUrl('hooks.js'), exportName: 'scaledRewards', options: { factor: -1 } },
      workers: 2,
      ...options,
    });
    expect(warnings).toEqual([]);
    const pop = await createPopulation(reinforce(), { env, size: 2, seed: 1 });
    const collectRolloutsFn = (...args) => scaledRewards(...args, { factor: -1 });
    expect(bitsOf(await trainOnPolicy({ env, pop, collectRolloutsFn, workers: 2, ...options }))).toEqual(
      bitsOf(byModule),
    );
    expect(warnings).toEqual([expect.stringMatching(/workers cannot load the algorithm Reinforce/)]);
  });

  it('may use a kernel that the engine lacks, with one warning for all workers', async () => {
    const warnings = captureWarnings();
    const env = await makeEnv(moduleUrl('envs.js'), { numEnvs: 4 });
    const settings = { env, size: 2, seed: 1, net: { hidden: [8] }, hp: { lr: 0.03, learnStep: 100, gamma: 0 } };
    const pop = await createPopulation({ module: moduleUrl('reinforce.js'), options: { exotic: true } }, settings);
    expect((await trainOnPolicy({ env, pop, ...options, maxSteps: 5000, target: 9, workers: 2 })).stopReason).toBe(
      'target',
    );
    expect(warnings).toEqual([expect.stringMatching(/Asinh/)]);
  });
});
