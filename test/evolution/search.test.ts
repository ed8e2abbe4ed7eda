import {
  createPopulation,
  loadAgent,
  MultiFrequencySelection,
  Mutations,
  makeEnv,
  PB2Mutations,
  PPO,
  Random,
  TournamentSelection,
} from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { eliteSchedule, ScheduledMutations } from '#src/evolution/scheduled.js';
import { flatFor } from '#src/evolution/stall.js';
import { SMALL, scratch } from '../support/helpers.js';

const env = await makeEnv('CartPole-v1');
const popOf = (more) => createPopulation(PPO, { env, seed: 1, net: SMALL.net, ...more });
const historyOf = (...generations) =>
  generations.map((fitnesses) => ({ members: fitnesses.map((fitness) => ({ fitness, metrics: {} })) }));

describe('a list of choices', () => {
  const search = { batchSize: [128, 32, 48] };

  it.each([
    ['resampling', new Mutations({ architecture: 0, parameters: 0, resampleSd: 0.5 })],
    ['small steps', new Mutations({ architecture: 0, parameters: 0, hyperparameters: 1 })],
    ['PB2', new PB2Mutations()],
  ])('holds every value that is drawn or that comes of %s', (_, mutation) => {
    const pop = popOf({ size: 30, search });
    const mutated = mutation.mutate(pop, { history: [], random: new Random(1) });
    for (const members of [pop, mutated])
      expect(new Set(members.map(({ hp }) => hp.batchSize))).toEqual(new Set([32, 48, 128]));
    expect(mutated.some(({ hp }, i) => hp.batchSize !== pop[i].hp.batchSize)).toBe(true);
  });

  it("is kept in an agent's file", async () => {
    const path = `${scratch()}/agent.safetensors`;
    await popOf({ search })[0].save(path);
    expect((await loadAgent(path)).state.search.batchSize.choices).toEqual([32, 48, 128]);
  });

  it('is refused when it is empty or has a value that the hyperparameter cannot take', () => {
    for (const batchSize of [[], [32, 0.5], [32, '64']])
      expect(() => popOf({ search: { batchSize } })).toThrow(/batchSize/);
  });
});

it('the best fitness is flat only while it neither rises nor falls', () => {
  expect(flatFor([])).toBe(0);
  expect(flatFor(historyOf([-200, -200], [-200, -Infinity], [-200, -200]))).toBe(2);
  expect(flatFor(historyOf([0, 50], [100, 20], [90, 30], [80, 95]))).toBe(0);
  expect(flatFor(historyOf([0, 50], [100, 20], [99.5, 30], [10, 100]))).toBe(2);
});

it('an estimated fitness that repeats is flat only if the training returns are too', () => {
  const history = (...returns) =>
    returns.map((trainReturn) => ({ members: [{ fitness: -5, metrics: { evalEpisodes: 0, trainReturn } }] }));
  expect(flatFor(history(-900, -500, -300))).toBe(0);
  expect(flatFor(history(-300, -300, -300))).toBe(2);
});

describe('members that share', () => {
  const context = (generations) => ({ history: historyOf(...new Array(generations).fill([])), random: new Random(1) });
  const actorOf = (agent) => agent.state.networks.actor.weights;

  it('take the mean weights of their relatives, by rank, and nothing from strangers', () => {
    const [first, stranger] = popOf({ size: 2 });
    const scaled = (factor) => first.clone({ weights: { actor: actorOf(first).map((weight) => factor * weight) } });
    const pop = [scaled(1), stranger, scaled(4), scaled(2)];
    for (const [id, agent] of pop.entries()) agent.state.id = id;
    const [best, second] = new TournamentSelection().forSharing().select(pop, [1, 8, 9, 5], context(1));
    const factor = (3 * 4 + 2 * 2 + 1 * 1) / 6;
    expect(Math.max(...actorOf(best).map((weight, i) => Math.abs(weight - factor * actorOf(first)[i])))).toBeLessThan(
      1e-5,
    );
    expect(actorOf(second)).toEqual(actorOf(stranger));
    expect(actorOf(pop[0])).toEqual(actorOf(first));
    expect(actorOf(new TournamentSelection().select(pop, [1, 8, 9, 5])[0])).toEqual(actorOf(pop[2]));
  });

  it('draw most fresh values near the default, and all of them after the first generation', () => {
    const pop = popOf({ size: 200, search: { lr: { min: 1e-6, max: 1 } } });
    const nearDefault = (mutations, generations) =>
      mutations.mutate(pop, context(generations)).filter(({ hp }) => hp.lr > 2e-4 && hp.lr < 3e-3).length;
    const options = { resample: 1, hyperparameters: 0, patience: Infinity };
    expect(nearDefault(new Mutations(options).forSharing(), 1)).toBeGreaterThan(160);
    expect(nearDefault(new Mutations(options).forSharing(), 9)).toBeLessThan(100);
    expect(nearDefault(new Mutations({ ...options, resampleRate: 1 }), 1)).toBeLessThan(60);
  });
});

it('multi-frequency selection counts selections, not scorings', () => {
  const selection = new MultiFrequencySelection({ intervals: [1, 2] });
  const copiesAfter = (scorings, selections) => {
    const context = { history: historyOf(...new Array(scorings).fill([])), selections, random: new Random(1) };
    return selection
      .select(popOf({ size: 8 }), [1, 2, 3, 4, 5, 6, 7, 8], context)
      .slice(4)
      .some(({ id }) => id >= 8);
  };
  expect([copiesAfter(2, 1), copiesAfter(3, 2)]).toEqual([false, true]);
});

describe('a schedule', () => {
  it("follows the elite's line of descent, and leaves out generations that changed nothing", () => {
    const generation = (memberSteps, ...members) => ({
      memberSteps,
      eliteId: 3,
      members: members.map(([id, parent, lr]) => ({ id, parent, hp: { lr } })),
    });
    const history = [
      generation(10, [0, null, 0.1], [1, null, 0.2]),
      generation(20, [1, null, 0.2], [2, 0, 0.3]),
      generation(30, [2, 0, 0.3], [3, 1, 0.4]),
      generation(40, [2, 0, 0.3], [4, 2, 0.5]),
    ];
    expect(eliteSchedule(history, ['lr'], 2)).toEqual([
      { steps: 0, values: { lr: 0.2 } },
      { steps: 40, values: { lr: 0.4 } },
    ]);
  });

  it("sets the latest values that are due, and refuses those that the algorithm can't take", () => {
    const pop = popOf({ size: 1 });
    const points = [
      { steps: 20, values: { lr: 0.5 } },
      { steps: 10, values: { lr: 0.25, batch_size: 7 } },
    ];
    const after = (memberSteps) => new ScheduledMutations({ points }).mutate(pop, { history: [{ memberSteps }] })[0].hp;
    expect(after(9)).toEqual(pop[0].hp);
    expect(after(10)).toEqual({ ...pop[0].hp, lr: 0.25, batchSize: 7 });
    expect(after(25)).toEqual({ ...pop[0].hp, lr: 0.5, batchSize: 7 });
    const check = (values) => () => new ScheduledMutations({ points: [{ steps: 1, values }] }).valuesAt(pop[0], 1);
    expect(check({ action_std_init: 1 })).toThrow(/action_std_init can't change during a run/);
    expect(check({ lr: -1 })).toThrow(/lr/);
  });
});
