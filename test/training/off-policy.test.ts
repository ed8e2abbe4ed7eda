import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import {
  Box,
  CQN,
  createPopulation,
  DDPG,
  DQN,
  MultiStepReplayBuffer,
  Mutations,
  makeEnv,
  PPO,
  PrioritizedReplayBuffer,
  RainbowDQN,
  ReplayBuffer,
  SAC,
  TD3BC,
  trainOffline,
  trainOffPolicy,
  trainOnPolicy,
} from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { bitsOf, captureWarnings, moduleUrl, scratch } from '../support/helpers.js';
import { probe } from '../support/probes.js';

const signs = await makeEnv(moduleUrl('envs.js'), { numEnvs: 4 });
const pendulum = await makeEnv('Pendulum-v1', { numEnvs: 4 });
const masked = await makeEnv(new URL('../../examples/own-environment/catch.ts', import.meta.url), {
  numEnvs: 4,
  options: { size: 4 },
});

function run({ algorithm = DQN, env = signs, size = 2, hp = {}, train = trainOffPolicy, ...options } = {}) {
  const pop = createPopulation(algorithm, { env, size, seed: 1, net: { hidden: [8] }, hp: { batchSize: 16, ...hp } });
  return train({ env, pop, maxSteps: 400, evoSteps: 100, workers: 0, verbose: false, ...options });
}

/** Member 0's value of one metric in each generation. */
async function logged(name, options) {
  const values = [];
  await run({ ...options, onGeneration: ({ members }) => void values.push(members[0].metrics[name]) });
  return values;
}

const dataset = (act) => {
  const observations = Array.from({ length: 200 }, (_, i) => [Math.sin(i)]);
  const actions = observations.map((_, i) => act(i));
  return {
    observations,
    actions,
    rewards: observations.map(([x], i) => Number(actions[i] === Number(x > 0))),
    terminals: observations.map((_, i) => i % 10 === 9),
  };
};
const offline = { algorithm: CQN, train: trainOffline, dataset: dataset((i) => i % 2) };

describe('the result is the same to the bit', () => {
  // The buffers are small enough to wrap around, both within a member's generation and at the merge.
  it.each([
    [
      'prioritised multi-step RainbowDQN with masks',
      () => ({
        algorithm: RainbowDQN,
        env: masked,
        hp: { numAtoms: 5 },
        memory: new PrioritizedReplayBuffer({ capacity: 250 }),
      }),
    ],
    [
      'DDPG with correlated noise',
      () => ({
        algorithm: DDPG,
        env: pendulum,
        hp: { ouNoise: true },
        memory: new MultiStepReplayBuffer({ capacity: 70 }),
      }),
    ],
    ['CQN with priorities', () => ({ ...offline, memory: new PrioritizedReplayBuffer({ capacity: 200 }) })],
  ])('across worker counts and a resume, for %s', async (_, options) => {
    const [checkpointPath, mutation] = [scratch(), new Mutations({ none: 0 })];
    const outcome = async (more) => {
      const settings = { ...options(), size: 3, mutation, ...more };
      const result = await run(settings);
      const { setPriorities: _, ...sample } = settings.memory.sample(50);
      return [bitsOf(result), sample];
    };
    const expected = await outcome({ checkpointPath, checkpoint: 100 });
    expect(await outcome({ workers: 2 })).toEqual(expected);
    expect(await outcome({ resume: join(checkpointPath, 'step-000000200.safetensors') })).toEqual(expected);
  });
});

describe('trainOffPolicy', () => {
  it("fills the given buffer with every member's steps, and no transition joins two episodes", async () => {
    const env = await makeEnv(
      probe({ start: () => ({ observation: [0] }), step: (_, { time }) => ({ observation: [time], reward: 1 }) }),
      { numEnvs: 4, maxEpisodeSteps: 3 },
    );
    const memory = new MultiStepReplayBuffer({ capacity: 5000, nStep: 2 });
    const { elite } = await run({ env, memory });
    expect([memory.size, elite.hp.nStep]).toEqual([800, 2]);
    const { observations, nextObservations, lengths, terminated } = memory.sample(2000);
    expect(nextObservations).toEqual(observations.map((time, i) => time + lengths[i]));
    expect(new Set([...observations].map((time, i) => `${time}+${lengths[i]}`))).toEqual(
      new Set(['0+1', '0+2', '1+2', '2+1']),
    );
    expect(terminated.some(Boolean)).toBe(false);
  });

  it("lets a member learn from the others' experience", async () => {
    // A member gathers 100 transitions a generation, so in the second it has a batch of 250 only with the others'.
    const { population } = await run({ size: 3, hp: { batchSize: 250 }, maxSteps: 200 });
    expect(population.map((agent) => agent.state.replay.updates)).toEqual([25, 25, 25]);
  });

  it.each([
    [{ hp: { learnStep: 3, batchSize: 4 } }, 133],
    [{ hp: { learnStep: 50 } }, 8],
    [{ hp: { learnStep: 1 }, learningDelay: 250, memory: new ReplayBuffer({ capacity: 8 }) }, 150],
  ])('updates once per learnStep, after a delay that may exceed the capacity (%#)', async (options, updates) => {
    expect((await run(options)).population[0].state.replay.updates).toBe(updates);
  });

  it('decays epsilon with each episode, down to epsEnd', async () => {
    // Each generation ends 8 episodes.
    expect(await logged('epsilon', { epsStart: 0.8, epsDecay: 0.9, epsEnd: 0.1 })).toBeAllClose([
      0.8 * 0.9 ** 8,
      0.8 * 0.9 ** 16,
      0.1,
      0.1,
    ]);
    expect(await logged('epsilon', { algorithm: SAC, env: pendulum, maxSteps: 100 })).toEqual([undefined]);
  });

  it('raises beta linearly over the whole run, and goes on from there when the run is extended', async () => {
    const checkpointPath = scratch();
    const options = { per: true, hp: { beta: 0.2 } };
    expect(await logged('beta', { ...options, checkpointPath, checkpoint: 100 })).toBeAllClose([0.4, 0.6, 0.8, 1]);
    const resume = join(checkpointPath, 'step-000000200.safetensors');
    expect(await logged('beta', { ...options, resume, maxSteps: 600 })).toBeAllClose([0.7, 0.8, 0.9, 1]);
  });

  it.each([
    [{}, 1, false],
    [{ nStep: true, per: true }, 3, true],
    [{ nStep: 5 }, 5, false],
    [{ nStep: true, hp: { nStep: 4 } }, 4, false],
    [
      {
        per: true,
        nStep: true,
        memory: new PrioritizedReplayBuffer({ capacity: 99 }),
        nStepMemory: new MultiStepReplayBuffer({ capacity: 99, nStep: 2 }),
      },
      2,
      true,
    ],
    [{ algorithm: RainbowDQN }, 3, true],
    [{ algorithm: RainbowDQN, per: false, nStep: false }, 1, false],
  ])('chooses its kind of replay (%#)', async (options, nStep, prioritized) => {
    let config = null;
    const start = (info) => {
      config = info.config;
    };
    await run({ ...options, size: 1, maxSteps: 40, loggers: [{ start, generation() {} }] });
    expect([config.hp.nStep, config.replay.alpha > 0]).toEqual([nStep, prioritized]);
  });

  it('writes each transition to its checkpoints once, and drops those that the buffer has outgrown', async () => {
    const checkpointPath = scratch();
    const listings = [];
    const list = () =>
      readdirSync(join(checkpointPath, 'parts')).map(
        (name) => `${name} ${statSync(join(checkpointPath, 'parts', name), { bigint: true }).mtimeNs}`,
      );
    const options = () => ({
      checkpointPath,
      elitePath: join(checkpointPath, 'elite.safetensors'),
      memory: new ReplayBuffer({ capacity: 500 }),
      onGeneration: () => void listings.push(list()),
    });
    await run(options());
    await run({ ...options(), resume: checkpointPath, maxSteps: 500 });
    expect(listings.map((files) => files.length)).toEqual([1, 2, 3, 3, 3]);
    expect(new Set(listings.flat()).size).toBe(5);
    await expect(run({ resume: checkpointPath, memory: new ReplayBuffer({ capacity: 9 }) })).rejects.toThrow(
      /had a uniform buffer of capacity 500/,
    );
  });
});

it('a resume is refused with another nStep, alpha or dataset, and accepts the buffer that the run filled', async () => {
  const [resume, offlineResume] = [scratch(), scratch()];
  const prioritized = (alpha) => new PrioritizedReplayBuffer({ capacity: 200, alpha });
  await run({ checkpointPath: resume, maxSteps: 100, memory: prioritized(0.6) });
  await expect(run({ resume, memory: prioritized(0.6), nStep: 5 })).rejects.toThrow(
    /nStep is 5, but the run to resume has nStep 1/,
  );
  await expect(run({ resume, memory: prioritized(0.1) })).rejects.toThrow(/alpha 0.6, but is now given .* alpha 0.1/);

  const options = { ...offline, memory: new ReplayBuffer({ capacity: 200 }) };
  await run({ ...options, checkpointPath: offlineResume, maxSteps: 100 });
  await expect(run({ ...options, resume: offlineResume, dataset: dataset(() => 1) })).rejects.toThrow(
    /trained on another dataset/,
  );
  expect((await run({ ...options, resume: offlineResume })).steps).toBe(800);
});

it('warns when a run makes no update, and when Rainbow cannot represent its returns', async () => {
  const warnings = captureWarnings();
  await run({ hp: { batchSize: 5000 } });
  await run({ algorithm: RainbowDQN, hp: { vMin: -2, vMax: -1 } });
  expect(warnings).toEqual([
    expect.stringMatching(/before a member made any update/),
    expect.stringMatching(/Set hp.vMin and hp.vMax/),
  ]);
});

describe('trainOffline', () => {
  it('counts updates, and learns from arrays or from a filled buffer alike', async () => {
    const memory = new ReplayBuffer({ capacity: 200 });
    const options = { ...offline, hp: { lr: 0.02, gamma: 0, cqlAlpha: 0.1 }, maxSteps: 301 };
    const result = await run({ ...options, memory });
    expect(result.population.map((agent) => [agent.steps, agent.state.replay.updates])).toEqual([
      [301, 301],
      [301, 301],
    ]);
    expect(result.eliteFitness).toBeGreaterThan(9);
    expect(bitsOf(await run({ ...options, memory, dataset: undefined }))).toEqual(bitsOf(result));
  });
});

describe('is refused before any training', () => {
  const holding = (action) => {
    const memory = new ReplayBuffer({ capacity: 9 });
    memory.add({ observation: [0], action, reward: 0, nextObservation: [0], terminated: true });
    return memory;
  };
  const images = probe({ observationSpace: new Box({ low: 0, high: 1, shape: [3, 84, 84] }) })();
  const unbounded = probe({ actionSpace: new Box({ low: -Infinity, high: 1, shape: [1] }) })();
  it.each([
    [{ algorithm: PPO }, /PPO is an on-policy algorithm. Use trainOnPolicy/],
    [{ train: trainOnPolicy }, /DQN is an off-policy algorithm. Use trainOffPolicy/],
    [{ algorithm: CQN }, /CQN is an offline algorithm. Use trainOffline/],
    [{ ...offline, algorithm: DQN }, /Use trainOffPolicy/],
    [{ env: pendulum }, /DQN handles Discrete actions, but the environment has Box.*Use PPO, SAC, TD3/],
    [{ algorithm: TD3BC }, /Use PPO, DQN, RainbowDQN or, offline, CQN/],
    [{ algorithm: SAC, env: unbounded }, /SAC needs actions with finite bounds/],
    [{ algorithm: RainbowDQN, hp: { vMin: 5, vMax: 5 } }, /must be below hp.vMax/],
    [
      { env: images, memory: new ReplayBuffer({ capacity: 1e8 }) },
      /100000000 transitions needs 16935.5 GB, and this machine has/,
    ],
    [{ per: true, memory: new ReplayBuffer() }, /per is true, but memory is not a PrioritizedReplayBuffer/],
    [{ nStep: false, memory: new MultiStepReplayBuffer() }, /disagree on the length of returns: 1, 3/],
    [{ nStep: 2, hp: { nStep: 4 } }, /2-step returns, but hp.nStep is 4/],
    [{ memory: holding(0.5) }, /the actions in memory, row 0: must be a whole number from 0 to 1/],
    [{ memory: new ReplayBuffer({ capacity: 1e10 }) }, /needs 190.0 GB/],
    [{ hp: { beta: 0.5 } }, /hp.beta applies only to prioritised replay/],
    [{ epsStart: 0.1, epsEnd: 0.5 }, /is above epsStart/],
    [{ ...offline, dataset: undefined }, /give dataset, minariDatasetId/],
    [{ ...offline, remote: true }, /remote needs minariDatasetId/],
    [{ ...offline, dataset: dataset((i) => (i === 7 ? 2 : 0)) }, /actions.*7/],
    [
      { ...offline, memory: new ReplayBuffer({ capacity: 100 }) },
      /has 200 transitions, but memory has room for only 100/,
    ],
  ])('%#', (options, message) => expect(async () => run(options)).rejects.toThrow(message));
});
