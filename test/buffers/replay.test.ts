import fc from 'fast-check';
import { MultiStepReplayBuffer, PrioritizedReplayBuffer, Random, ReplayBuffer } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { mergeExperience, Sampler } from '#src/buffers/sampler.js';
import { append, createStore, updatePrioritySums } from '#src/buffers/store.js';
import { blockSums, SumTree } from '#src/buffers/sum-tree.js';
import { parseTransitions } from '#src/buffers/transitions.js';

/** A step from state `i` to `i + 1`, which pays `i`. */
const step = (i, changes = {}) => ({
  observation: [i],
  action: 0,
  reward: i,
  nextObservation: [i + 1],
  terminated: false,
  ...changes,
});
const steps = (from, to) => Array.from({ length: to - from }, (_, i) => step(from + i));

function shares(values, count) {
  const result = new Array(count).fill(0);
  for (const value of values) result[value] += 1 / values.length;
  return result;
}

/** The sampled rows, by their first observation. */
function rowsOf(batch) {
  const rows = {};
  for (let i = 0; i < batch.size; i++) {
    const rewards = [...batch.rewards.subarray(i * batch.nStep, i * batch.nStep + batch.lengths[i])];
    rows[batch.observations[i]] = [rewards, batch.nextObservations[i], batch.terminated[i]];
  }
  return rows;
}

describe('ReplayBuffer', () => {
  it('keeps the latest transitions, and samples them uniformly', () => {
    const memory = new ReplayBuffer({ capacity: 4 });
    memory.add(steps(0, 5));
    memory.add(step(5));
    expect(memory.size).toBe(4);
    expect(shares(memory.sample(8000).observations, 6)).toBeAllClose([0, 0, 0.25, 0.25, 0.25, 0.25], {
      absolute: 0.02,
    });
  });

  it('copies what it is given, lays records flat by sorted key, and keeps masks per row', () => {
    const memory = new ReplayBuffer({ capacity: 2 });
    const reused = { b: [1, 2], a: 0 };
    const masks = { actionMask: [1, 0, 1, 1, 0], nextActionMask: [0, 0, 0, 0, 1] };
    memory.add(step(0, { observation: reused, nextObservation: reused, ...masks }));
    reused.a = 9;
    expect(memory.sample(1)).toMatchObject({
      observations: Float32Array.of(0, 1, 2),
      actionMasks: Float32Array.from(masks.actionMask),
      nextActionMasks: Float32Array.from(masks.nextActionMask),
    });
    for (const _ of [1, 2]) memory.add(step(0, { observation: reused, nextObservation: reused }));
    expect(memory.sample(20).actionMasks.every((legal) => legal === 1)).toBe(true);
  });

  it.each([
    [1, 1],
    [4, 1],
    [17, 6],
  ])('takes at most 1.3 times the raw bytes of a million transitions of sizes %i and %i', (observation, action) => {
    const memory = new ReplayBuffer({ capacity: 1e6 });
    const zeros = (length) => new Array(length).fill(0);
    memory.add(
      step(0, {
        observation: zeros(observation),
        nextObservation: zeros(observation),
        action: zeros(action),
        actionMask: [0, 1, 1],
      }),
    );
    const raw = 1e6 * (4 * (2 * observation + action + 1) + 1);
    expect(memory.bytes / raw).toBeGreaterThan(1);
    expect(memory.bytes / raw).toBeLessThan(1.3);
  });

  it.each([
    [(memory) => memory.add(step(0, { reward: Number.NaN })), /rewards\[0\] is NaN/],
    [(memory) => memory.add(step(0, { done: true })), /unknown key "done"/],
    [(memory) => memory.add(step(0, { action: undefined })), /action must be made of numbers/],
    [(memory) => memory.add([step(0), step(1, { observation: [1, 2] })]), /observation has 2 values in row 1/],
    [
      (memory) => memory.add(step(0, { observation: [1, 2], nextObservation: [1, 2] })),
      /holds observations of 1 numbers/,
    ],
    [(memory) => memory.sample(0), /size must be at least 1/],
    [(memory) => memory.sample(1, { beta: 1 }), /only to a PrioritizedReplayBuffer/],
    [(memory) => memory.sample(1, 0.5), /options must be an object/],
    [(memory) => memory.add(Promise.resolve(step(0))), /got a promise/],
    [() => new ReplayBuffer().sample(1), /the buffer is empty/],
    [() => new ReplayBuffer({ maxSize: 1 }), /unknown key "maxSize"/],
  ])('refuses bad input and keeps what it had (%#)', (use, message) => {
    const memory = new ReplayBuffer({ capacity: 4 });
    memory.add(step(7));
    expect(() => use(memory)).toThrow(message);
    expect(rowsOf(memory.sample(9))).toEqual({ 7: [[7], 8, 0] });
  });
});

describe('multi-step returns', () => {
  it('stop at a termination, at a truncation, at an unannounced reset and at the newest transition', () => {
    const memory = new MultiStepReplayBuffer({ capacity: 20, nStep: 3 });
    memory.add([
      ...steps(0, 3),
      step(3, { terminated: true }),
      step(4),
      step(5, { truncated: true }),
      step(6),
      step(20),
      step(21),
    ]);
    expect(rowsOf(memory.sample(300))).toEqual({
      0: [[0, 1, 2], 3, 0],
      1: [[1, 2, 3], 4, 1],
      2: [[2, 3], 4, 1],
      3: [[3], 4, 1],
      4: [[4, 5], 6, 0],
      5: [[5], 6, 0],
      6: [[6], 7, 0],
      20: [[20, 21], 22, 0],
      21: [[21], 22, 0],
    });
  });

  it('follow each of several environments, around the ring and through a merge', () => {
    const settings = fc.record({
      capacity: fc.integer({ min: 5, max: 30 }),
      envs: fc.integer({ min: 1, max: 4 }),
      length: fc.integer({ min: 1, max: 25 }),
      old: fc.nat(9),
    });
    const property = fc.property(settings, ({ capacity, envs, length, old }) => {
      const shape = { capacity, observationSize: 1, actionSize: 1, alpha: undefined };
      const [shared, own] = [createStore(shape, true), createStore(shape, false)];
      append(
        shared,
        parseTransitions(steps(900, 900 + old).map((row) => ({ ...row, terminated: true }))).transitions,
        1,
      );
      for (let t = 0; t < length; t++) {
        const rows = Array.from({ length: envs }, (_, e) => step(100 * e + t, { terminated: (t + e) % 5 === 4 }));
        append(own, parseTransitions(rows).transitions, envs);
      }
      const sampler = new Sampler(own, shared);
      const sampled = (from) => {
        const { batch, draw } = from.prepare(600, 3, 0);
        draw(new Random(1), 1);
        return rowsOf(batch);
      };
      const before = sampled(sampler);
      expect(Object.keys(before)).toHaveLength(Math.min(capacity, old + envs * length));
      for (const [start, [rewards, next]] of Object.entries(before).filter(([key]) => key < 900)) {
        const [e, t] = [Math.floor(start / 100), start % 100];
        const count = Math.min(3, length - t, 5 - ((t + e) % 5));
        expect([rewards, next]).toEqual([steps(+start, +start + count).map(({ reward }) => reward), +start + count]);
      }
      mergeExperience(shared, [sampler.experience()]);
      expect(sampled(new Sampler(shared))).toEqual(before);
    });
    fc.assert(property, { seed: 1, numRuns: 100 });
  });
});

it('a sum tree draws in proportion to its weights, over a base that it leaves alone', () => {
  const changes = fc.array(fc.tuple(fc.nat(149), fc.nat(5)), { maxLength: 40 });
  const property = fc.property(
    fc.array(fc.integer({ min: 1, max: 5 }), { minLength: 1, maxLength: 100 }),
    changes,
    (first, changes) => {
      const weights = Float32Array.from(first);
      const tree = new SumTree(150, { weights, sums: blockSums(weights, weights.length) });
      const expected = Array.from({ length: 150 }, (_, i) => first[i] ?? 0);
      for (const [index, weight] of changes) {
        tree.set(index, weight);
        expected[index] = weight;
      }
      const drawn = new Array(150).fill(0);
      for (let mass = 0; mass < tree.total; mass++) drawn[tree.find(mass)]++;
      expect(drawn).toEqual(expected);
      expect(tree.changed()).toEqual([...first.keys()].filter((i) => expected[i] > 0 && expected[i] !== first[i]));
      expect([...weights]).toEqual(first);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 200 });
});

describe('prioritised replay', () => {
  const prioritize = (batch, of) => batch.setPriorities(batch.observations.map(of));

  it('samples in proportion to priority to the power alpha, with weights that undo that', () => {
    const memory = new PrioritizedReplayBuffer({ capacity: 5, alpha: 0.5 });
    memory.add(steps(0, 3));
    prioritize(memory.sample(30), (i) => [1, 4, 16][i]);
    // A new transition gets the highest priority so far.
    memory.add(step(3));
    const batch = memory.sample(1100, { beta: 0.5 });
    expect(shares(batch.observations, 4)).toBeAllClose([1 / 11, 2 / 11, 4 / 11, 4 / 11], { absolute: 0.005 });
    expect(batch.weights).toBeAllClose(batch.observations.map((i) => [1, 2, 4, 4][i] ** -0.5));
  });

  it("keeps a member's priorities to itself until the merge, where the last member's win", () => {
    const shape = { capacity: 4, observationSize: 1, actionSize: 1, alpha: 1 };
    const shared = createStore(shape, true);
    append(shared, parseTransitions(steps(0, 4)).transitions, 1);
    updatePrioritySums(shared);
    const experiences = [
      [2, 3, 4, 5],
      [1, 6, 1, 7],
    ].map((priorities, member) => {
      const own = createStore(shape, false);
      if (member === 1) append(own, parseTransitions(step(9)).transitions, 1);
      const sampler = new Sampler(own, shared);
      const { batch, draw } = sampler.prepare(40, 1, 0);
      draw(new Random(1), 1);
      // A member's own transition pushes the oldest out of its view.
      expect(new Set(batch.observations)).toEqual(new Set(member === 1 ? [1, 2, 3, 9] : [0, 1, 2, 3]));
      prioritize(batch, (i) => priorities[i] ?? 8);
      return sampler.experience();
    });
    expect([...shared.priorities]).toEqual([1, 1, 1, 1]);
    mergeExperience(shared, experiences);
    updatePrioritySums(shared);
    expect([...shared.priorities, shared.maxPriority]).toEqual([8, 6, 4, 7, 8]);
    // The highest priority leaves with its transition.
    mergeExperience(shared, [{ ...experiences[0], slots: [0], priorities: [2] }]);
    updatePrioritySums(shared);
    expect(shared.maxPriority).toBe(7);
  });
});
