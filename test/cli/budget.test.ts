import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createPopulation, Mutations, makeEnv, PPO, trainOnPolicy } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { scratch } from '../support/helpers.js';
import { finch, resolved, runOf, trained, written } from './support.js';

const CONFIG = `algorithm: { name: PPO, learn_step: 128, batch_size: 64, update_epochs: 2 }
environment: { name: CartPole-v1, num_envs: 4, max_episode_steps: 40 }
network: { hidden: [16] }
mutation: { rl_hp_selection: { batch_size: { choices: [32, 64] }, ent_coef: { min: 0.001, max: 0.1 } } }
training: { pop_size: 4, total_steps: 6000, evo_steps: 128, seed: 5, workers: 0 }
tracking: { verbose: false, report: false }
`;

describe('a config with total_steps', () => {
  it('trains as the same call of the library does', async () => {
    const env = await makeEnv('CartPole-v1', { numEnvs: 4, maxEpisodeSteps: 40 });
    const hp = { learnStep: 128, batchSize: 64, updateEpochs: 2, lr: 0.001 };
    const search = { batchSize: [32, 64], entCoef: { min: 0.001, max: 0.1 } };
    const pop = createPopulation(PPO, { env, size: 4, seed: 5, hp, search, net: { hidden: [16] } });
    const settings = { totalSteps: 6000, evoSteps: 128, workers: 0, verbose: false };
    const direct = await trainOnPolicy({ env, pop, mutation: new Mutations(), ...settings });
    expect((await trained(await runOf(CONFIG))).fitnesses).toEqual(direct.fitnesses);
  });

  it("gives way to an argument's max_steps, and is refused beside one in the file", async () => {
    const { training } = await resolved(CONFIG, ['training.max_steps=100']);
    expect([training.max_steps, training.total_steps, training.share]).toEqual([100, undefined, undefined]);
    await expect(runOf(CONFIG.replace('seed: 5', 'max_steps: 5')).then(trained)).rejects.toThrow(/but not both/);
  });

  it('extends a run that had max_steps, and counts the steps that it had taken', async () => {
    const folder = scratch();
    const before = await trained(await runOf(CONFIG, ['training.max_steps=256']), folder);
    const after = await trained(
      await runOf(CONFIG, [`training.total_steps=${before.totalSteps + 4000}`]),
      folder,
      true,
    );
    expect(after.fitnesses.slice(0, 2)).toEqual(before.fitnesses);
    expect(Math.abs(after.totalSteps - before.totalSteps - 4000)).toBeLessThan(0.02 * after.totalSteps);
  });

  it("leaves the elite's schedule, on which one agent then trains", async () => {
    const cwd = dirname(written({ 'a.yaml': CONFIG }));
    const file = join(cwd, 'runs/a/elite-schedule.yaml');
    expect(await finch(['train', 'a.yaml'], { cwd })).toMatchObject({ status: 0 });
    const text = readFileSync(file, 'utf8');
    const { algorithm, training, mutation } = parse(text);
    expect(training).toMatchObject({ pop_size: 1, total_steps: 6000, evo_steps: 512 });
    expect(mutation.points.length).toBeGreaterThan(0);

    const seen = [];
    const run = await runOf(text);
    const onGeneration = ({ members }) => void seen.push(members[0].hp.entCoef);
    await trained({ spec: (overrides) => run.spec({ ...overrides, onGeneration, verbose: false }) });
    const due = (_, generation) =>
      mutation.points.findLast(({ steps }) => steps <= 512 * generation)?.values.ent_coef ?? algorithm.ent_coef;
    expect(seen).toEqual(seen.map(due));
    expect(new Set(seen).size).toBeGreaterThan(1);
  });
});
