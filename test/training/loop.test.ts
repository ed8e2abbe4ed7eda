import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  collectRollouts,
  createPopulation,
  evaluate,
  loadAgent,
  Mutations,
  makeEnv,
  PPO,
  TournamentSelection,
  TrainingError,
  trainOnPolicy,
} from 'finch-rl';
import { describe, expect, it } from 'vitest';
import Signs, { Ageing, StatefulAgeing } from '../modules/envs.js';
import { winRate } from '../modules/hooks.js';
import { bitsOf, captureWarnings, moduleUrl, SMALL, scratch } from '../support/helpers.js';

const signs = (options = {}, exportName = 'default') =>
  makeEnv(moduleUrl('envs.js'), { numEnvs: 4, options, exportName });

async function run({ env = undefined, size = 3, create = {}, ...options } = {}) {
  env ??= await signs();
  const pop = options.pop ?? createPopulation(PPO, { env, size, seed: 1, ...SMALL, ...create });
  return trainOnPolicy({ env, pop, maxSteps: 600, evoSteps: 200, workers: 0, verbose: false, ...options });
}

describe('the generation loop', () => {
  it('solves CartPole on worker threads, and saves an elite that holds up on unseen episodes', async () => {
    const env = await makeEnv('CartPole-v1', { numEnvs: 8 });
    const elitePath = join(scratch(), 'elite.safetensors');
    const pop = createPopulation(PPO, { env, size: 4, seed: 1 });
    const options = {
      tournament: new TournamentSelection(),
      mutation: new Mutations(),
      saveElite: true,
      elitePath,
      verbose: false,
    };
    const result = await trainOnPolicy({ env, pop, maxSteps: 200_000, evoSteps: 10_000, target: 475, ...options });
    expect(result.stopReason).toBe('target');
    expect((await evaluate(await loadAgent(elitePath), env, { episodes: 100, seed: 7 })).mean).toBeGreaterThanOrEqual(
      475,
    );
    expect(pop.map((agent) => agent.steps)).toEqual([0, 0, 0, 0]);
  });

  it('gives members equal budgets whatever their rollout length, in rollouts of even length', async () => {
    const rollouts = [];
    const collectRolloutsFn = (agent, env, steps) => {
      rollouts.push([agent.id, steps]);
      return collectRollouts(agent, env, steps);
    };
    const result = await run({
      create: { search: { learnStep: { min: 50, max: 500 } } },
      maxSteps: 500,
      collectRolloutsFn,
    });
    expect(result).toMatchObject({ steps: 1500, stopReason: 'maxSteps' });
    expect(result.population.map((agent) => agent.steps)).toEqual([500, 500, 500]);
    expect(rollouts.filter(([id]) => id === 0).map(([, steps]) => steps)).toEqual([100, 100, 100, 100, 100]);
  });

  it('advances when evoSteps is below numEnvs', async () => {
    captureWarnings();
    const { fitnesses, steps } = await run({ maxSteps: 10, evoSteps: 1 });
    expect([fitnesses.length, steps]).toEqual([3, 36]);
  });

  it('evolves only when given a strategy, and not after the last scoring', async () => {
    expect((await run()).population.map((agent) => agent.id)).toEqual([0, 1, 2]);
    const events = [];
    const result = await run({
      mutation: new Mutations({ none: 0 }),
      onGeneration: (event) => void events.push(event),
    });
    expect(result.population.map((agent) => agent.id).slice(1)).toEqual([5, 6]);
    expect(result.population.map((agent) => agent.state)).toEqual(events[2].population.map((agent) => agent.state));
    expect(result.fitnesses).toEqual(events.map((event) => event.fitnesses));
  });

  it('scores all members on the same seeds, which change with the generation', async () => {
    const env = await signs({ length: 200 });
    const [agent] = createPopulation(PPO, { env, size: 1, seed: 1, hp: { lr: 0, normalizeObservations: false } });
    const constant = agent.clone({ weights: { actor: agent.weights().actor.fill(0) } });
    const { fitnesses, population } = await run({ env, pop: [constant, constant] });
    expect(fitnesses.map(([a, b]) => a - b)).toEqual([0, 0, 0]);
    expect(new Set(fitnesses.flat()).size).toBe(3);
    expect(population.map((member) => member.id)).toEqual([0, 1]);
  });

  it('lets no lucky score take the title or meet the target', async () => {
    // In each generation the three members are scored first, and any later call is for a challenger.
    const [usual, confirmed] = [
      [5, 100, 100],
      [5, 1, 6],
    ];
    let [generation, calls] = [0, 0];
    const elites = [];
    const result = await run({
      target: 50,
      fitness: () => (calls++ < 3 ? usual : confirmed)[generation],
      onGeneration: ({ elite }) => {
        generation++;
        calls = 0;
        elites.push(elite.steps);
      },
    });
    expect(result).toMatchObject({ stopReason: 'maxSteps', eliteFitness: 6 });
    expect(elites).toEqual([200, 200, 600]);
  });

  it('honours evalLoop, evalSteps, evalEnv and fitness', async () => {
    const seen = [];
    const evalEnv = await makeEnv(Signs, { numEnvs: 3, options: { length: 50 } });
    const fitness = (episodes) => seen.push(episodes.map((episode) => episode.length));
    await run({ size: 1, maxSteps: 200, evalEnv, evalLoop: 2, evalSteps: 20, fitness });
    expect(seen[0]).toEqual([20, 20, 20, 20, 20, 20]);
    const byModule = await run({ workers: 2, fitness: { module: moduleUrl('hooks.js'), exportName: 'winRate' } });
    expect(byModule.fitnesses).toEqual((await run({ fitness: winRate })).fitnesses);
    expect(byModule.eliteFitness).toBeLessThanOrEqual(1);
  });

  it('takes initHp as the defaults for what hp left unset', async () => {
    const initHp = { LR: 0.02, GAMMA: 0.9, BATCH_SIZE: 8, normalize_rewards: false, POP_SIZE: 3 };
    const { population } = await run({ initHp, maxSteps: 200 });
    expect(population[0].hp).toMatchObject({ lr: 0.02, gamma: 0.9, batchSize: 64, normalizeRewards: false });
    expect(population[1].hp.gamma).toBe(0.9);
    expect(population[1].hp.lr).not.toBe(0.02);
    expect(population[1].state.rewardStats).toBeUndefined();
  });

  it('is not disturbed by a logger that sorts its records', async () => {
    const mutation = new Mutations();
    const loggers = [{ generation: ({ members }) => void members.reverse() }];
    expect(bitsOf(await run({ mutation, loggers }))).toEqual(bitsOf(await run({ mutation })));
  });

  it('refuses a rollout longer than it asked for', async () => {
    const collectRolloutsFn = (agent, env) => collectRollouts(agent, env, 1000);
    await expect(run({ collectRolloutsFn })).rejects.toThrow(/asked for 100 steps, but returned 1000/);
  });

  it('follows the seed option', async () => {
    expect(bitsOf(await run({ seed: 1 }))).toEqual(bitsOf(await run()));
    expect((await run({ seed: 2 })).elite.weights()).not.toEqual((await run()).elite.weights());
  });

  it("takes a user's own strategies, and shows them the history", async () => {
    const lengths = [];
    const tournament = {
      select(pop, _fitnesses, { history }) {
        lengths.push(history.length);
        return pop.map(() => pop[1]);
      },
    };
    const mutation = {
      mutate: (pop, { random }) =>
        pop.map((agent) => agent.clone({ hp: { lr: random.uniform() / 100 }, mutation: 'resample' })),
    };
    const { population } = await run({ tournament, mutation });
    expect(lengths).toEqual([1, 2]);
    expect(population.map(({ id, mutation }) => `${id} ${mutation}`)).toEqual([
      '3 resample',
      '5 resample',
      '6 resample',
    ]);
    await expect(run({ tournament: { select: (pop) => pop.slice(1) } })).rejects.toThrow(
      /must return an array of 3 agents/,
    );
  });

  it('carries open episodes over where the environment has getState, and otherwise warns', async () => {
    const warnings = captureWarnings();
    const oldest = async (Env) => {
      const env = await makeEnv(Env, { numEnvs: 2 });
      const { population } = await run({ env, size: 1, evalSteps: 5 });
      return population[0].state.observationStats.mean[0];
    };
    expect(await oldest(StatefulAgeing)).toBeCloseTo(149.5);
    expect(warnings).toEqual([]);
    expect(await oldest(Ageing)).toBeCloseTo(49.5);
    expect(warnings).toEqual([expect.stringMatching(/no episode of Ageing ended within a generation/)]);
  });

  it('cuts off an evaluation episode that never ends, with a warning', async () => {
    const warnings = captureWarnings();
    const env = new StatefulAgeing();
    const [agent] = createPopulation(PPO, { env, size: 1, ...SMALL });
    expect((await evaluate(agent, env, { episodes: 1 })).mean).toBe(10_000);
    expect(warnings).toEqual([expect.stringMatching(/cut off at 10000 steps/)]);
  });
});

describe('a member that diverges', () => {
  const population = async (...rates) => {
    const pop = createPopulation(PPO, {
      env: await signs(),
      size: rates.length,
      seed: 1,
      ...SMALL,
      net: { activation: 'relu' },
    });
    return pop.map((agent, i) => agent.clone({ hp: { lr: rates[i] } }));
  };

  it.each([undefined, new TournamentSelection()])(
    'ranks last and is replaced, with the tournament %o',
    async (tournament) => {
      const warnings = captureWarnings();
      const { fitnesses } = await run({ pop: await population(1e30, 1e-3), tournament });
      expect(fitnesses.flat().map(Number.isFinite)).toEqual([false, true, true, true, true, true]);
      expect(warnings).toEqual([expect.stringMatching(/in generation 1, member 0: its (loss|weights)/)]);
    },
  );

  it('stops the run if all do, and the elite is kept', async () => {
    const elitePath = join(scratch(), 'elite.safetensors');
    const mutation = { mutate: (pop) => pop.map((agent) => agent.clone({ hp: { lr: 1e30 } })) };
    const error = await run({ pop: await population(1e-3, 1e-3), mutation, elitePath }).catch((thrown) => thrown);
    expect(error.message).toMatch(/Every member diverged in generation 2: member 0: its/);
    expect((await loadAgent(elitePath)).weights()).toEqual(error.result.elite.weights());
    expect(error.result.elite.steps).toBe(200);
  });
});

describe.each([0, 2])('with %i workers', (workers) => {
  it("an error in the user's code reaches the caller with its stack, member, step and the result so far", async () => {
    const checkpointPath = scratch();
    const env = await signs({ at: 60, fault: 'throw' }, 'Faulty');
    const error = await run({ env, evalEnv: await signs(), size: 1, workers, checkpointPath, checkpoint: 1e6 }).catch(
      (thrown) => thrown,
    );
    expect(error).toBeInstanceOf(TrainingError);
    expect(error).toMatchObject({ member: 0, step: 236, cause: expect.any(RangeError) });
    expect(error.stack).toMatch(/failed in training at step 236: the simulator broke\n.*Faulty.step.*envs.js/);
    expect(error.result.fitnesses).toHaveLength(1);
    expect(bitsOf(await run({ size: 1, resume: checkpointPath, maxSteps: 200 })).members).toEqual(
      bitsOf(error.result).members,
    );
  });

  it('a NaN reward is named', async () => {
    const env = await signs({ at: 3, fault: 'nan' }, 'Faulty');
    await expect(run({ env, workers })).rejects.toThrow(
      /Faulty, at step 3 of an episode: step\(\) gave the reward NaN/,
    );
  });

  it('a signal stops a generation that would never end, and the last finished one is saved', async () => {
    const [controller, checkpointPath] = [new AbortController(), scratch()];
    const env = await signs({ at: 60, fault: workers ? 'spin' : 'hang' }, 'Faulty');
    const onGeneration = () => void setTimeout(() => controller.abort(), 50);
    const result = await run({
      env,
      evalEnv: await signs(),
      size: 1,
      workers,
      signal: controller.signal,
      onGeneration,
      checkpointPath,
      checkpoint: 1e6,
    });
    expect(result).toMatchObject({ stopReason: 'aborted', steps: 200 });
    expect((await run({ size: 1, resume: checkpointPath, maxSteps: 200 })).fitnesses).toEqual(result.fitnesses);
  });

  it('a signal stops a busy first generation, and no elite is written', async () => {
    const elitePath = join(scratch(), 'elite.safetensors');
    const result = await run({ workers, maxSteps: 1e9, evoSteps: 1e9, signal: AbortSignal.timeout(200), elitePath });
    expect(result).toMatchObject({ stopReason: 'aborted', steps: 0, fitnesses: [], eliteFitness: -Infinity });
    expect(existsSync(elitePath)).toBe(false);
  });

  it('the environments that the run built are closed', async () => {
    const log = join(scratch(), 'log');
    await run({ env: await signs({ log }), workers, size: 1 });
    expect(readFileSync(log, 'utf8')).toBe('closed\n'.repeat(4));
  });
});

describe('bad options are refused before any training', () => {
  it.each([
    [{ maxStep: 1 }, /unknown key "maxStep". Did you mean "maxSteps"/],
    [{ evo_steps: 1 }, /Did you mean "evoSteps"/],
    [{ evoSteps: 0 }, /evoSteps must be at least 1, got 0/],
    [{ workers: -1 }, /workers must be at least 0/],
    [{ target: Number.NaN }, /target must be a finite number/],
    [{ pop: [] }, /pop must not be empty/],
    [{ tournament: TournamentSelection }, /tournament must be an object with a select\(\) method/],
    [{ tensorboard: true }, /tensorboard: true needs runDir/],
    [{ device: 'tpu' }, /device must be one of 'cpu', 'cuda'/],
    [{ checkpoint: 10 }, /checkpoint needs checkpointPath or runDir/],
    [{ logCsv: true }, /logCsv: true needs runDir/],
    [{ initHp: { GAMMA: 7 } }, /initHp.gamma must be at most 1/],
    [{ resume: 'nowhere' }, /no such file/],
    [{ elitePath: 'a.csv', logCsv: 'a.csv' }, /logCsv is the same path as elitePath/],
  ])('%o', async (options, message) => {
    const error = await run(options).catch((thrown) => thrown);
    expect(error.message).toMatch(message);
    expect(error).not.toBeInstanceOf(TrainingError);
  });

  it.each(['elitePath', 'logCsv', 'checkpointPath', 'runDir'])('an unwritable %s', async (option) => {
    const file = join(scratch(), 'file');
    writeFileSync(file, '');
    await expect(run({ [option]: join(file, 'inside') })).rejects.toThrow(
      new RegExp(`^trainOnPolicy: ${option}: cannot write .*is a file, not a folder`),
    );
  });

  it('a population made for other spaces', async () => {
    const pop = createPopulation(PPO, { env: await makeEnv('CartPole-v1') });
    await expect(run({ pop })).rejects.toThrow(
      /observationSpace of the population is Box.*shape \[4\].*but that of env/,
    );
  });
});
