import { join } from 'node:path';
import {
  collectRollouts,
  createPopulation,
  loadAgent,
  Mutations,
  makeEnv,
  PPO,
  Random,
  TournamentSelection,
} from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { mutateValue } from '#src/agent/algorithm/hyperparameters.js';
import { scratch } from '../support/helpers.js';

const env = await makeEnv('Pendulum-v1', { numEnvs: 4 });
const population = (size, options = {}) =>
  createPopulation(PPO, { env, size, seed: 1, net: { hidden: [4] }, ...options });
const only = (kind, options = {}) =>
  new Mutations({
    none: 0,
    architecture: 0,
    parameters: 0,
    hyperparameters: 0,
    [kind]: 1,
    mutateElite: true,
    ...options,
  });

function shares(items) {
  const counts = {};
  for (const item of items) counts[item] = (counts[item] ?? 0) + 1 / items.length;
  return counts;
}

describe('TournamentSelection', () => {
  it('keeps the best in slot 0 and makes the rest copies with ids and streams of their own', () => {
    const pop = population(4);
    const next = new TournamentSelection().select(pop, [1, 9, 3, 2]);
    expect(next.map((agent) => agent.id)).toEqual([1, 4, 5, 6]);
    expect(next[0]).not.toBe(pop[1]);
    for (const child of next.slice(1)) expect(child.weights()).toEqual(pop[child.parent].weights());
    expect(new Set(next.map((agent) => agent.explore(Float32Array.of(1, 0, 0)).outputs.action[0])).size).toBe(4);
  });

  it('picks the best of members drawn with replacement', () => {
    const [pop, tournament] = [population(4), new TournamentSelection({ elitism: false })];
    const parents = Array.from({ length: 500 }, () =>
      tournament.select(pop, [0, 1, 2, 3]).map((agent) => agent.parent),
    );
    expect(Object.values(shares(parents.flat()))).toBeAllClose([1 / 16, 3 / 16, 5 / 16, 7 / 16], { absolute: 0.03 });
  });

  it('never picks a member whose fitness is not finite', () => {
    const next = new TournamentSelection({ size: 1 }).select(population(6), [
      Number.NaN,
      -Infinity,
      -5,
      Number.NaN,
      Infinity,
      -Infinity,
    ]);
    expect(next.map((agent) => agent.parent ?? agent.id)).toEqual([2, 2, 2, 2, 2, 2]);
  });

  it("averages over a window of the lineage's fitnesses", () => {
    const winner = (window) => {
      const tournament = new TournamentSelection({ window, size: 1 });
      const pop = population(20);
      const next = tournament.select(
        pop,
        pop.map(({ id }) => (id === 0 ? 100 : 0)),
      );
      return tournament.select(
        next,
        next.map((agent) => (agent.parent ? 10 : 5)),
      )[0].id;
    };
    expect(winner(2)).toBe(0);
    expect(winner(1)).not.toBe(0);
  });

  it('refuses bad input', () => {
    expect(() => new TournamentSelection({ tournamentSize: 2 })).toThrow(/Did you mean "size"/);
    expect(() => new TournamentSelection().select(population(2), [1])).toThrow(/1 fitnesses for 2 members/);
  });
});

describe('Mutations', () => {
  it('draws one kind per member, by normalised weight, and leaves the originals alone', () => {
    const pop = population(1500, { net: { hidden: [4], maxLayers: 2 }, search: { lr: { min: 1e-4, max: 1 } } });
    const before = structuredClone(pop.slice(0, 20).map((agent) => agent.state));
    const mutation = new Mutations({
      none: 4,
      architecture: 3,
      newLayer: 1 / 3,
      parameters: 2,
      activation: 1,
      hyperparameters: 0,
    });
    const seen = shares(mutation.mutate(pop).map((agent) => agent.mutation.replace(/^activation.*/, 'activation')));
    expect([seen.none, seen.widen, seen['add layer'], seen.parameters, seen.activation]).toBeAllClose(
      [0.4, 0.2, 0.1, 0.2, 0.1],
      { absolute: 0.035 },
    );
    expect(pop.slice(0, 20).map((agent) => agent.state)).toEqual(before);
  });

  it('spares slot 0 only where elitism filled it', () => {
    const first = (elitism) =>
      only('parameters', { mutateElite: false }).mutate(
        new TournamentSelection({ elitism }).select(population(2), [1, 2]),
      )[0];
    expect(first(true).mutation).toBe('none');
    expect(first(false).mutation).toBe('parameters');
    // Also when the winner is itself a copy that has not trained since.
    const tournament = new TournamentSelection();
    const kept = tournament.select(tournament.select(population(2), [1, 2]), [1, 2]);
    expect(only('parameters', { mutateElite: false }).mutate(kept)[0].mutation).toBe('none');
  });

  it('keeps architectures within their limits', () => {
    const mutation = only('architecture', { newLayer: 0.5 });
    let pop = population(1, { net: { hidden: [20, 20], minWidth: 12, maxWidth: 50, maxLayers: 3 } });
    const [depths, widths] = [new Set(), []];
    for (let round = 0; round < 200; round++) {
      pop = mutation.mutate(pop);
      depths.add(pop[0].architecture.actor.hidden.length);
      widths.push(...pop[0].architecture.critic.hidden.map((layer) => layer.width));
    }
    expect([...depths].sort()).toEqual([1, 2, 3]);
    expect([Math.min(...widths), Math.max(...widths)]).toEqual([12, 50]);
  });

  it.each([
    ['widen', 'architecture', { newLayer: 0 }, { hidden: [8, 8] }],
    ['narrow', 'architecture', { newLayer: 0 }, { hidden: [24, 24], maxWidth: 24, layerNorm: true }],
    ['add layer', 'architecture', { newLayer: 1 }, { hidden: [8] }],
    ['remove layer', 'architecture', { newLayer: 1 }, { hidden: [8, 8], maxLayers: 2 }],
    ['parameters', 'parameters', {}, { hidden: [8] }],
    ['activation', 'activation', {}, { hidden: [8] }],
    ['lr', 'hyperparameters', {}, { hidden: [8] }],
  ])('after "%s" every parameter still trains, and the agent still round-trips', async (label, kind, options, net) => {
    const hp = { batchSize: 64, learnStep: 256, updateEpochs: 4, entCoef: 0.01 };
    const [parent] = population(1, { net, hp });
    await parent.learn(await collectRollouts(parent, env, 256));
    const [mutant] = only(kind, options).mutate([parent]);
    expect(mutant.mutation).toContain(label);
    if (label === 'widen' || label === 'add layer') {
      expect([mutant.value([1, 0, 2]), ...mutant.act([1, 0, 2])]).toBeAllClose([
        parent.value([1, 0, 2]),
        ...parent.act([1, 0, 2]),
      ]);
    }

    const path = join(scratch(), 'agent.safetensors');
    await mutant.save(path);
    const loaded = await loadAgent(path);
    expect(loaded.state).toEqual(mutant.state);
    await loaded.learn(await collectRollouts(loaded, env, 256));
    for (const [name, weights] of Object.entries(loaded.weights())) {
      const before = mutant.weights()[name];
      expect([...weights.keys()].filter((i) => weights[i] === before[i])).toEqual([]);
    }
  });

  it('makes the update, and not only the field, follow a mutated learning rate', async () => {
    const [parent] = population(1, { hp: { batchSize: 64, learnStep: 64, updateEpochs: 1, entCoef: 0 } });
    const rollout = await collectRollouts(parent, env, 64);
    const [mutant] = only('hyperparameters').mutate([parent]);
    const largestStep = async (agent, name) => {
      const learner = agent.clone();
      await learner.learn(rollout);
      const before = agent.weights()[name];
      return Math.max(...learner.weights()[name].map((weight, i) => Math.abs(weight - before[i])));
    };
    expect([0.8, 1.2]).toContainEqual(expect.closeTo(mutant.hp.lr / parent.hp.lr));
    for (const name of ['actor', 'critic']) {
      expect((await largestStep(mutant, name)) / (await largestStep(parent, name))).toBeCloseTo(
        mutant.hp.lr / parent.hp.lr,
        2,
      );
    }
  });

  it.each([
    [{}, { min: 0, max: 10 }, 1, [0.8, 1.2]],
    [{}, { min: 0, max: 10, shrinkFactor: 0.5, growFactor: 2 }, 1, [0.5, 2]],
    [{}, { min: 0.9, max: 1 }, 1, [0.9]],
    [{}, { min: 0, max: 1 }, 0, [0.05]],
    [{ integer: true }, { min: 1, max: 10 }, 4, [3, 5]],
    [{ integer: true }, { min: 1, max: 10 }, 2, [1, 3]],
    [{ scale: 'discount' }, { min: 0.9, max: 0.999 }, 0.99, [0.988, 0.992]],
  ])('moves a hyperparameter %o in %o from %d to %o', (entry, range, value, expected) => {
    const random = new Random(1);
    const seen = new Set(Array.from({ length: 50 }, () => mutateValue(entry, range, value, random)));
    expect([...seen].sort()).toBeAllClose(expected);
  });

  it('refuses bad weights', () => {
    expect(() => only('none', { none: 0 })).toThrow(/a weight above 0/);
    expect(() => new Mutations({ newLayer: 2 })).toThrow(/newLayer must be at most 1/);
  });
});
