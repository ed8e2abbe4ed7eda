import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createPopulation, Mutations, makeEnv, PPO, TournamentSelection, trainOnPolicy } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import reinforce from '../modules/reinforce.js';
import { bitsOf, captureWarnings, moduleUrl, SMALL, scratch } from '../support/helpers.js';

function run(env, options = {}) {
  const pop = createPopulation(PPO, { env, size: 3, seed: 3, ...SMALL, search: { batchSize: { min: 32, max: 128 } } });
  const evolution = {
    tournament: new TournamentSelection({ window: 2 }),
    mutation: new Mutations({ none: 0, activation: 0.2, newLayer: 0.5 }),
  };
  return trainOnPolicy({
    env,
    pop,
    maxSteps: 1500,
    evoSteps: 300,
    workers: 0,
    verbose: false,
    ...evolution,
    ...options,
  });
}

const pendulum = await makeEnv('Pendulum-v1', { numEnvs: 4 });
const own = (exportName, options = {}) => makeEnv(moduleUrl('envs.js'), { numEnvs: 4, exportName, options });

describe('the result is the same to the bit', () => {
  it.each([
    ['a built-in environment', () => pendulum],
    ['an async one without getState', () => own('AsyncSigns')],
  ])('with 0, 1 and 2 workers, on %s', async (_, make) => {
    const env = await make();
    const expected = bitsOf(await run(env));
    for (const workers of [1, 2]) expect(bitsOf(await run(env, { workers }))).toEqual(expected);
  });

  it('when a worker dies and its job is run again', async () => {
    const warnings = captureWarnings();
    const dying = await own('Faulty', { at: 100, fault: 'exit', once: join(scratch(), 'died') });
    expect(bitsOf(await run(dying, { workers: 2 }))).toEqual(bitsOf(await run(await own('default'))));
    expect(warnings).toContainEqual(expect.stringMatching(/a worker died .*running its job again/));
    await expect(run(await own('Faulty', { at: 1, fault: 'exit' }), { workers: 1 })).rejects.toThrow(
      /its worker died 3 times/,
    );
  });

  it('when a run is resumed from any of its checkpoints, or extended', async () => {
    const checkpointPath = scratch();
    const expected = bitsOf(await run(pendulum));
    await run(pendulum, { checkpointPath, checkpoint: 500, maxSteps: 1200 });
    const files = readdirSync(checkpointPath);
    expect(files).toEqual(['latest.safetensors', 'step-000000600.safetensors', 'step-000001200.safetensors']);
    for (const resume of [checkpointPath, join(checkpointPath, files[1])])
      expect(bitsOf(await run(pendulum, { resume }))).toEqual(expected);
  });
});

describe('checkpoints', () => {
  const short = { maxSteps: 300 };

  it("keep only the latest when told to overwrite, and never replace another run's unasked", async () => {
    const checkpointPath = scratch();
    // A run that finished no generation leaves nothing worth keeping.
    await run(pendulum, { checkpointPath, signal: AbortSignal.abort() });
    await run(pendulum, { ...short, checkpointPath });
    await expect(run(pendulum, { checkpointPath })).rejects.toThrow(/already holds a checkpoint/);
    await run(pendulum, { maxSteps: 600, checkpointPath, checkpoint: 300, overwriteCheckpoints: true });
    expect(readdirSync(checkpointPath)).toEqual(['latest.safetensors']);
    expect((await run(pendulum, { ...short, resume: checkpointPath })).steps).toBe(1800);
  });

  it('are refused for another algorithm, other spaces, another size or another seed', async () => {
    const resume = scratch();
    await expect(run(pendulum, { resume })).rejects.toThrow(/holds no checkpoint/);
    await run(pendulum, { ...short, checkpointPath: resume });
    const pop = createPopulation(reinforce(), { env: pendulum, size: 3 });
    await expect(run(pendulum, { resume, pop })).rejects.toThrow(/made by the algorithm PPO, not by Reinforce/);
    await expect(run(await makeEnv('CartPole-v1'), { resume })).rejects.toThrow(/observationSpace of its members/);
    await expect(run(pendulum, { resume, pop: createPopulation(PPO, { env: pendulum, size: 2 }) })).rejects.toThrow(
      /has 3 members, but pop has 2/,
    );
    await expect(run(pendulum, { resume, seed: 9 })).rejects.toThrow(/seed is 9, but the run to resume has seed 3/);
  });
});
