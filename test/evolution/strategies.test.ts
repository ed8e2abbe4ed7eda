import { join } from 'node:path';
import {
  createPopulation,
  MultiFrequencySelection,
  Mutations,
  makeEnv,
  PB2Mutations,
  PPO,
  Random,
  TournamentSelection,
  trainOnPolicy,
} from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { GaussianProcess } from '#src/evolution/gaussian-process.js';
import { stalledFor } from '#src/evolution/stall.js';
import { bitsOf, moduleUrl, SMALL, scratch } from '../support/helpers.js';

const env = await makeEnv(moduleUrl('envs.js'), { numEnvs: 4 });
const LR = { min: 1e-5, max: 0.1 };
const fixed = { ...SMALL.hp, entCoef: 0 };
const population = (size, search = { lr: LR }) =>
  createPopulation(PPO, { env, size, seed: 1, net: { hidden: [4] }, hp: fixed, search });
const train = (options) => trainOnPolicy({ env, evoSteps: 64, workers: 0, verbose: false, ...options });

const recordOf = (pop, fitnesses, trainReturns = []) => ({
  members: pop.map(({ id, parent, mutation, hp }, i) => ({
    ...{ id, parent, mutation, hp },
    fitness: fitnesses[i],
    metrics: { trainReturn: trainReturns[i] },
  })),
});

/** Evolves without training: `score(agent, generation)` gives each fitness. Returns every generation's record. */
function evolve(first, tournament, mutation, generations, score) {
  const [history, random] = [[], new Random(1)];
  for (let pop = first; history.length < generations; ) {
    const fitnesses = pop.map((agent) => score(agent, history.length));
    history.push(recordOf(pop, fitnesses));
    pop = mutation.mutate(tournament.select(pop, fitnesses, { history, random }), { history, random });
  }
  return history;
}

describe('resampling', () => {
  const resampled = (options, search) => {
    const [parent] = population(1, search);
    const mutation = new Mutations({ architecture: 0, parameters: 0, hyperparameters: 0, resample: 1, ...options });
    return mutation
      .mutate(Array(801).fill(parent))
      .slice(1)
      .map(({ hp }) => Math.log10(hp.lr / parent.hp.lr));
  };

  it('moves a value by a share of its range, on its own scale', () => {
    const moves = resampled({ resampleRate: 0, resampleSd: 0.05 });
    expect(Math.sqrt(moves.reduce((sum, move) => sum + move ** 2, 0) / moves.length)).toBeCloseTo(0.05 * 4, 1);
  });

  it('draws a share of the values afresh', () => {
    const moved = resampled({ resampleRate: 0.25, resampleSd: 0 }).filter(Boolean);
    expect(moved.length / 800).toBeCloseTo(0.25, 1);
    expect(Math.max(...moved) - Math.min(...moved)).toBeGreaterThan(3.8);
  });

  it("steps by a range's own factors", () => {
    const moves = resampled({ resampleRate: 0 }, { lr: { ...LR, shrinkFactor: 0.1, growFactor: 10 } });
    expect(new Set(moves.map((move) => Number(move.toFixed(9))))).toEqual(new Set([-1, 1]));
  });

  it('is off, and so are restarts, once the weight of hyperparameters is given', () => {
    expect(new Mutations().options).toMatchObject({ resample: 0.8, patience: 2 });
    expect(new Mutations({ hyperparameters: 0 }).options).toMatchObject({ resample: 0, patience: Infinity });
    expect(() => new Mutations({ patience: 0 })).toThrow(/patience must be/);
  });
});

describe('a stalled search', () => {
  it.each([
    [[[0, 1]], 0],
    [[[5], [5], [5]], 2],
    [[[-100, 0], [1], [1.9]], 2],
    [[[-100, 0], [1], [2.5]], 0],
    [[[-Infinity, 0], [1]], 0],
  ])('with the fitnesses %j has made no progress for %i generations', (fitnesses, expected) => {
    const history = fitnesses.map((row) => ({ members: row.map((fitness) => ({ fitness })) }));
    expect(stalledFor(history)).toBe(expected);
  });

  const story = (tournament, score) =>
    evolve(population(3), new TournamentSelection(tournament), new Mutations(), 9, score).map(({ members }, i, all) => {
      const kept = members.every(({ id, hp }) => all[i - 1]?.members.some((m) => m.id === id && m.hp.lr === hp.lr));
      if (kept) return 'held';
      return members.map(({ mutation }) => mutation).join() === 'none,restart,restart' ? 'restart' : '-';
    });

  it('restarts all but the elite, and holds the population for the grace', () => {
    expect(story({ grace: 2 }, () => 0).join(' ')).toBe('- - - restart held held restart held held');
    expect(story({}, () => 0).slice(3)).toEqual(Array(6).fill('restart'));
  });

  it('selects again as soon as a member makes progress', () => {
    expect(story({ grace: 2 }, (_, generation) => Number(generation >= 4)).join(' ')).toBe(
      '- - - restart held - - restart held',
    );
  });

  it('keeps the best in slot 0 during the grace', () => {
    const score = ({ id }, generation) => (generation === 0 ? 100 : id);
    const history = evolve(population(3), new TournamentSelection({ grace: 2 }), new Mutations(), 5, score);
    const ids = history[3].members.map(({ id }) => id);
    expect(history[4].members.map(({ id }) => id)).toEqual([ids[2], ids[1], ids[0]]);
  });

  it('breaks ties by the return in training', () => {
    const pop = population(3);
    const context = { history: [recordOf(pop, [1, 1, 0], [2, 3, 9])], random: new Random(1) };
    expect(new TournamentSelection().select(pop, [1, 1, 0], context)[0].id).toBe(1);
  });
});

describe('MultiFrequencySelection', () => {
  const pop = population(8);
  const select = (generation, fitnesses) =>
    new MultiFrequencySelection({ intervals: [1, 3], survivors: 1 }).select(pop, fitnesses, {
      history: Array(generation),
      random: new Random(1),
    });
  const origins = (next) => next.map(({ id, parent }) => (parent === null ? id : `copy of ${parent}`));

  it('evolves only the sub-populations that are due, and takes a fitter migrant from a slower one whole', () => {
    const next = select(1, [1, 4, 3, 2, 5, 9, 0, 0]);
    expect(origins(next)).toEqual(['copy of 1', 1, 2, 'copy of 5', 4, 5, 6, 7]);
    expect(next[3].hp).toEqual(pop[5].hp);
  });

  it("gives a migrant from a faster one the hyperparameters of its new sub-population's best", () => {
    const next = select(3, [9, 8, 7, 6, 1, 4, 3, Number.NaN]);
    expect(origins(next)).toEqual([0, 1, 2, 'copy of 0', 'copy of 0', 5, 6, 'copy of 5']);
    expect([next[4].weights(), next[4].hp]).toEqual([pop[0].weights(), pop[5].hp]);
  });

  it.each([new Mutations({ architecture: 0, parameters: 0 }), new PB2Mutations()])(
    "lets only the losers' replacements mutate",
    (mutation) => {
      const fitnesses = [1, 4, 3, 2, 5, 9, 0, 0];
      const context = { history: [recordOf(pop, fitnesses)], random: new Random(1) };
      const next = mutation.mutate(select(1, fitnesses), context);
      expect(next.map((agent) => agent.mutation !== 'none')).toEqual([true, ...Array(7).fill(false)]);
    },
  );
});

describe('PB2Mutations', () => {
  it("has the posterior and the likelihood of scikit-learn's Gaussian process", () => {
    // From its version 1.9.1, with alpha 0.25 and the kernel RBF(0.4) × Matern(−2 / ln 0.9, nu = 0.5) over time.
    const process = new GaussianProcess({ lengthScale: 0.4, forgetting: 0.1, noise: 0.25 });
    for (let i = 0; i < 12; i++) {
      const [time, x, y] = [Math.floor(i / 3), (i * 0.37) % 1, (i * i * 0.11) % 1];
      process.observe({ time, position: [x, y] }, Math.sin(5 * x) + (y * time) / 3);
    }
    const [a, b] = [
      { time: 4, position: [0.3, 0.5] },
      { time: 2, position: [0.9, 0.1] },
    ].map((site) => process.predict(site));
    expect([a.mean, b.mean, a.deviation, b.deviation, process.logLikelihood]).toBeAllClose([
      1.09443205, -0.74250211, 0.54948091, 0.37865165, -13.0943799,
    ]);
  });

  it('finds the learning rate that gains most, and follows it when it moves', () => {
    const levels = new Map();
    const best = (generation) => (generation < 15 ? -2 : -4);
    const score = ({ id, parent, hp }, generation) => {
      const before = levels.get(`${generation - 1} ${id}`) ?? levels.get(`${generation - 1} ${parent}`) ?? 0;
      levels.set(`${generation} ${id}`, before + Math.exp(-((Math.log10(hp.lr) - best(generation)) ** 2)));
      return levels.get(`${generation} ${id}`);
    };
    const history = evolve(population(4), new TournamentSelection(), new PB2Mutations({ memory: 40 }), 30, score);
    for (const end of [15, 30]) {
      const proposals = history.slice(end - 5, end).flatMap(({ members }) => members.slice(1));
      const misses = proposals.map(({ hp }) => Math.abs(Math.log10(hp.lr) - best(end - 1))).sort((a, b) => a - b);
      // Values drawn at random would miss by a whole decade.
      expect(misses[7]).toBeLessThan(0.3);
    }
  });
});

describe('in a training function', () => {
  it.each([
    ['restarts', () => ({ mutation: new Mutations(), fitness: () => 0 }), 'restart'],
    ['PB2', () => ({ mutation: new PB2Mutations() }), 'pb2'],
    ['sub-populations', () => ({ tournament: new MultiFrequencySelection({ intervals: [1, 2] }) }), 'resample'],
  ])('a run with %s resumes to the same bits', async (_, strategies, label) => {
    const [pop, runDir, seen] = [population(6), join(scratch(), 'run'), new Set()];
    const onGeneration = ({ members }) => members.map(({ mutation }) => seen.add(mutation));
    const whole = await train({ pop, ...strategies(), maxSteps: 7 * 64, onGeneration });
    await train({ pop, ...strategies(), maxSteps: 4 * 64, runDir });
    expect(bitsOf(await train({ pop, ...strategies(), maxSteps: 7 * 64, resume: runDir }))).toEqual(bitsOf(whole));
    expect(seen).toContain(label);
  });

  const sub = (options = {}) => ({ tournament: new MultiFrequencySelection(options) });
  it.each([
    [7, sub(), /7 members don't divide into 2/],
    [4, sub(), /leave no loser in a sub-population of 2. Use at least 6 members/],
    [6, { ...sub(), mutation: new Mutations({ mutateElite: true }) }, /mutateElite must be false/],
    [2, { mutation: new PB2Mutations() }, /no hyperparameter is searched/, false],
    [2, { mutation: new PB2Mutations() }, /search.lr can't have factors/, { lr: { ...LR, growFactor: 2 } }],
  ])('what does not suit the population is refused before training: %#', async (size, options, message, search?) => {
    const run = train({ pop: population(size, search), ...options, onGeneration: () => expect.unreachable() });
    await expect(run).rejects.toThrow(message);
  });
});
