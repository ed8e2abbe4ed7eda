import { join } from 'node:path';
import { createPopulation, evaluate, makeEnv, PPO, trainOnPolicy } from 'finch-rl';
import { expect, it } from 'vitest';
import { score } from '#cli/runs/score.js';
import { SMALL, scratch } from '../support/helpers.js';

async function libraryRun(env, options = {}) {
  const runDir = scratch();
  const pop = createPopulation(PPO, { env, size: 1, seed: 1, ...SMALL });
  const length = { maxSteps: 8, evalSteps: 7, workers: 0, verbose: false };
  const { elite } = await trainOnPolicy({ env, pop, runDir, saveElite: true, ...length, ...options });
  return { runDir, elite };
}

it("scores a training function's folder on the run's environment, with its evalSteps", async () => {
  const env = await makeEnv('Pendulum-v1', { numEnvs: 8 });
  const { runDir, elite } = await libraryRun(env);
  const { returns } = await evaluate(elite, env, { seed: 3, maxSteps: 7 });
  for (const path of [runDir, join(runDir, 'elite.safetensors')])
    expect((await score(path, { seed: 3 })).returns).toEqual(returns);
});

it('asks for the module of an environment that is not built in, and imports none for a lone file', async () => {
  const env = await makeEnv('CartPole-v1', { frameStack: 2 });
  const python = await libraryRun(env, { envName: 'gymnasium:mine:Mine-v0' });
  await expect(score(join(python.runDir, 'elite.safetensors'), {})).rejects.toThrow('config.json beside');
  const Own = () => ({
    observationSpace: env.observationSpace,
    actionSpace: env.actionSpace,
    reset: () => ({ observation: new Float32Array(8) }),
    step: () => ({ observation: new Float32Array(8), reward: 1, terminated: true, truncated: false }),
  });
  const { runDir } = await libraryRun(await makeEnv(Own));
  await expect(score(runDir, {})).rejects.toThrow("the run's environment, 'Own', is not built in. Give its module");
});
