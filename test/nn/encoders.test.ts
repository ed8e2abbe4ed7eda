import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as finch from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { mutateEncoders } from '#src/evolution/encoder-mutators.js';
import { encodedSize } from '#src/nn/encoder.js';
import { offsetsOf } from '#src/nn/mlp.js';
import { resizeChannels } from '#src/nn/resize-encoder.js';
import sines from '../modules/network.js';
import { bitsOf, captureWarnings, moduleUrl, ROOT, scratch } from '../support/helpers.js';
import { probe } from '../support/probes.js';

const {
  Box,
  createPopulation,
  DQN,
  Dict,
  Discrete,
  evaluate,
  loadAgent,
  Mutations,
  makeEnv,
  PPO,
  Random,
  trainOffPolicy,
  trainOnPolicy,
} = finch;
const QUIET = { workers: 0, verbose: false };
const pixels = (...shape) => new Box({ low: 0, high: 255, shape, dtype: 'uint8' });

/** An environment that shows random observations, and pays for action 1. */
function noise(observationSpace, options = {}, actionSpace = new Discrete(2)) {
  const look = ({ random }) => ({ observation: observationSpace.sample(random) });
  const step = (action, episode) => ({ ...look(episode), reward: [action].flat()[0], truncated: episode.time === 5 });
  return makeEnv(probe({ observationSpace, actionSpace, start: look, step }), { numEnvs: 2, ...options });
}

const MIXED = new Dict({
  a: pixels(2, 13, 9),
  b: new Discrete(3),
  c: pixels(6, 6),
  d: new Box({ low: -1, high: 1, shape: [2] }),
});

describe('learning', () => {
  const solve = async (algorithm, id, { hp, frameStack, options, maxSteps }) => {
    const env = await makeEnv(id, { numEnvs: 8, frameStack, options });
    const train = algorithm === PPO ? trainOnPolicy : trainOffPolicy;
    const pop = createPopulation(algorithm, { env, size: 1, seed: 1, hp });
    const { elite } = await train({ env, pop, maxSteps, evoSteps: 2048, target: 0.97, ...QUIET });
    return (await evaluate(elite, env, { episodes: 300, seed: 1 })).mean;
  };

  it.each([
    ['DQN', DQN],
    ['PPO', PPO],
  ])('%s plays the pixel game from pixels', async (_, algorithm) => {
    expect(await solve(algorithm, 'PixelCatch-v0', { options: { size: 12 }, maxSteps: 100_000 })).toBeGreaterThan(0.85);
  });

  it('the memory task takes an LSTM or enough frames', async () => {
    expect(await solve(PPO, 'Recall-v0', { hp: { recurrent: true }, maxSteps: 60_000 })).toBe(1);
    expect(await solve(PPO, 'Recall-v0', { frameStack: 8, maxSteps: 60_000 })).toBe(1);
    expect(await solve(PPO, 'Recall-v0', { frameStack: 7, maxSteps: 20_000 })).toBeLessThan(0.35);
  });

  it.each(['RainbowDQN', 'SAC', 'TD3'])('%s trains every part of a mixed encoder', async (name) => {
    const env = await noise(
      MIXED,
      {},
      name === 'RainbowDQN' ? new Discrete(2) : new Box({ low: -1, high: 1, shape: [1] }),
    );
    const pop = createPopulation(Reflect.get(finch, name), { env, size: 1, seed: 1, hp: { batchSize: 4 } });
    const [{ state }] = (await trainOffPolicy({ env, pop, maxSteps: 20, ...QUIET })).population;
    const networks = Object.values(state.networks).filter(({ architecture }) => architecture.outputs > 0);
    for (const { architecture, v } of networks)
      expect(
        offsetsOf(architecture).tensors.map(({ offset, size }) => v.subarray(offset, offset + size).some(Boolean)),
      ).toEqual(Array(8).fill(true));
  });
});

describe('mutating an encoder', () => {
  const GROWING = ['more channels', 'larger kernel', 'add convolution', 'widen LSTM'];

  it('keeps the outputs whenever it grows, and leaves every weight training', async () => {
    const env = await noise(MIXED);
    let [agent] = createPopulation(PPO, {
      env,
      size: 1,
      seed: 1,
      hp: { recurrent: true, maxSeqLen: 3, updateEpochs: 1, lr: 3e-3 },
      net: { hidden: [8], lstm: 16, maxWidth: 64 },
    });
    const random = new Random(1);
    const episode = [0, 1, 2].map(() =>
      Float32Array.from([0, 1].flatMap(() => Object.values(MIXED.sample(random)).flat())),
    );
    const outputsOf = (member) => {
      const actor = member.copy({ ...member.state, random: new Random(0).getState() }).actorFor(2, false);
      return episode.flatMap(
        (observations) =>
          actor.act(observations, new Float32Array(4).fill(1)) && [
            ...actor.outputs.logProb,
            member.value(MIXED.sample(new Random(2))),
          ],
      );
    };
    const seen = new Set();
    for (let round = 0; round < 100 && seen.size < 8; round++) {
      await agent.learn(await finch.collectRollouts(agent, env, 12));
      const state = structuredClone(agent.state);
      const label = mutateEncoders(state, round % 3 === 0, random);
      if (seen.has(label)) continue;
      seen.add(label);
      const mutated = agent.copy(state);
      if (GROWING.includes(label)) expect(outputsOf(mutated), label).toBeAllClose(outputsOf(agent), { absolute: 1e-5 });
      expect(mutated.architecture.actor.encoder).toEqual(mutated.architecture.critic.encoder);
      agent = mutated;
    }
    expect(seen.size).toBe(8);
    const before = agent.weights().critic;
    for (let i = 0; i < 2; i++) await agent.learn(await finch.collectRollouts(agent, env, 12));
    const { weights, architecture } = agent.state.networks.critic;
    for (const { offset, size } of offsetsOf(architecture).tensors)
      expect(weights.slice(offset, offset + size)).not.toEqual(before.slice(offset, offset + size));
    const path = join(scratch(), 'agent');
    await agent.save(path);
    expect(outputsOf(await loadAgent(path))).toEqual(outputsOf(agent));
  });

  it.each([0, 1])(
    'drops the channels of layer %d that matter least, from the network and its target',
    async (layer) => {
      const [agent] = createPopulation(DQN, { env: await noise(MIXED), size: 1, seed: 1 });
      const { q } = agent.state.networks;
      const { channels } = q.architecture.encoder.images[1].layers[layer];
      const grown = resizeChannels(q, 1, layer, channels + 5, new Random(1));
      expect(grown.target).toEqual(grown.weights);
      expect(resizeChannels(grown, 1, layer, channels, new Random(1))).toEqual(q);
    },
  );
});

describe('a recurrent agent', () => {
  it('learns from the probabilities that it acted with, across rollouts and episode ends', async () => {
    const env = await noise(new Box({ low: -1, high: 1, shape: [3] }));
    const [agent] = createPopulation(PPO, { env, size: 1, seed: 1, hp: { recurrent: true, maxSeqLen: 7, lr: 0.02 } });
    for (let i = 0; i < 3; i++) await agent.learn(await finch.collectRollouts(agent, env, 34));
    const frozen = agent.clone({ hp: { lr: 0, clipCoef: 1e-5 } });
    await finch.collectRollouts(frozen, env, 6);
    expect((await frozen.learn(await finch.collectRollouts(frozen, env, 34))).clipFraction).toBe(0);
  });

  it('remembers in each player apart, and across generations, with the same bits on workers and after a resume', async () => {
    const warnings = captureWarnings({ except: /no effect/ });
    const env = await makeEnv('Recall-v0', { numEnvs: 8 });
    const pop = createPopulation(PPO, { env, size: 2, seed: 1, hp: { recurrent: true } });
    const run = (options) =>
      trainOnPolicy({
        env,
        pop,
        maxSteps: 3 * 2008,
        evoSteps: 2008,
        mutation: new Mutations({ none: 0 }),
        ...QUIET,
        ...options,
      });
    const [checkpointPath, whole] = [scratch(), await run({})];
    await run({ checkpointPath, maxSteps: 2008, workers: 2 });
    expect(bitsOf(await run({ resume: checkpointPath }))).toEqual(bitsOf(whole));
    expect(Object.keys(whole.population[0].state.memory)).toEqual(['memory/actor', 'memory/critic']);

    const { elite } = await run({ pop: [pop[0]], maxSteps: 60_000, target: 1 });
    const players = [0, 1, 2, 3].map(() => elite.player());
    const flags = (on) => [0, 1, 2, 3, 4].map((i) => Number(i === on));
    const steps = [undefined, ...Array(6).fill(-1), 4].map((on) =>
      players.map((player, cue) => player.act(flags(on ?? cue))),
    );
    expect(steps.at(-1)).toEqual([0, 1, 2, 3]);
    elite.act(flags(0));
    expect(warnings).toEqual([expect.stringMatching(/use agent.player\(\)/)]);
  });
});

describe('images', () => {
  it('give the same outputs with their channels first or last, and stacked', async () => {
    const agentFor = async (space, options) =>
      createPopulation(DQN, { env: await noise(space, options), size: 1, seed: 1 })[0];
    const [first, last, stacked] = [
      await agentFor(pixels(4, 7, 6)),
      await agentFor(pixels(7, 6, 4)),
      await agentFor(pixels(7, 6, 2), { frameStack: 2 }),
    ];
    const image = pixels(4, 7, 6).sample(new Random(1));
    const interleaved = (planes) =>
      Array.from({ length: 42 }, (_, at) => planes.map((plane) => image[42 * plane + at])).flat();
    expect([
      last.value(interleaved([0, 1, 2, 3])),
      stacked.value([...interleaved([0, 1]), ...interleaved([2, 3])]),
    ]).toBeAllClose(Array(2).fill(first.value(image)), { absolute: 1e-6 });
  });

  it('whose order looks wrong say to set swapChannels', async () => {
    const [last, first] = [await noise(pixels(8, 8, 3)), await noise(pixels(3, 8, 8))];
    const train = (env, options, own = {}) =>
      trainOnPolicy({ env, pop: createPopulation(PPO, { env, size: 1, ...own }), maxSteps: 8, ...QUIET, ...options });
    await expect(train(last, {})).rejects.toThrow(/\[8, 8, 3\], which looks like \[H, W, C\]. Set swapChannels: true/);
    await expect(train(first, { swapChannels: true })).rejects.toThrow(/Set swapChannels: false/);
    await expect(train(await makeEnv('CartPole-v1'), { swapChannels: true })).rejects.toThrow(/applies only to images/);
    const channelsOf = ({ elite }) => elite.architecture.actor.encoder.images[0].channels;
    const told = await train(last, { swapChannels: true });
    expect(
      [told, await train(last, { pop: told.population }), await train(last, {}, { swapChannels: false })].map(
        channelsOf,
      ),
    ).toEqual([3, 3, 8]);
    const unclear = await noise(pixels(6, 6, 6));
    const orderOf = ({ elite }) => elite.architecture.actor.encoder.images.map((image) => image.channelsLast);
    expect([await train(unclear, {}), await train(unclear, { swapChannels: true })].map(orderOf)).toEqual([
      [false],
      [true],
    ]);
    // It is the single frame that counts: a stack of vectors is no image, and a stack of planes has its frames first.
    const stacks = await noise(new Dict({ plane: pixels(8, 8), ram: pixels(64), rgb: pixels(8, 8, 3) }), {
      frameStack: 5,
    });
    expect(orderOf(await train(stacks, { swapChannels: true }))).toEqual([false, true]);
  });

  it('of both orders in one observation are each read in their own, and a stored agent keeps its order', async () => {
    const env = await noise(new Dict({ camera: pixels(8, 8, 3), depth: pixels(1, 8, 8) }));
    const channelsOf = ({ architecture }) => architecture.actor.encoder.images.map(({ channels }) => channels);
    const train = (pop, options = {}) => trainOnPolicy({ env, pop, maxSteps: 8, ...QUIET, ...options });
    for (const [own, options] of [
      [],
      [{}, { swapChannels: true }],
      [{ swapChannels: true }],
      [{ swapChannels: false }],
    ])
      expect(channelsOf((await train(createPopulation(PPO, { env, size: 1, ...own }), options)).elite)).toEqual([3, 1]);

    // These weights read the depth map as [H, W, C], as every image was read under swapChannels: true.
    const [agent] = createPopulation(PPO, { env, size: 1, swapChannels: true });
    const misread = { channelsLast: true, height: 1, width: 8, channels: 8 };
    for (const network of Object.values(agent.state.networks)) {
      const { architecture } = network;
      Object.assign(architecture.encoder.images[1], misread);
      architecture.inputs = encodedSize(architecture.encoder);
      for (const name of ['weights', 'm', 'v']) network[name] = new Float32Array(offsetsOf(architecture).size);
    }
    const path = join(scratch(), 'agent.safetensors');
    await agent.save(path);
    expect(channelsOf((await train([await loadAgent(path)], { swapChannels: true })).elite)).toEqual([3, 8]);
  });

  it('are kept as bytes in replay, and come back whole, also from a checkpoint', async () => {
    const env = await noise(MIXED, { numEnvs: 1 });
    const pop = createPopulation(DQN, { env, size: 1, seed: 1, hp: { batchSize: 4 } });
    const memory = new finch.MultiStepReplayBuffer({ capacity: 100, nStep: 2 });
    const steps = [];
    for (let i = 0; i < 2; i++) steps.push(await finch.collectTransitions(pop[0], env));
    for (const step of steps) memory.add(step);
    const batch = memory.sample(16);
    const row = batch.lengths.indexOf(2);
    expect(
      [batch.observations, batch.nextObservations].map((flat) => flat.slice(row * MIXED.size, (row + 1) * MIXED.size)),
    ).toEqual([steps[0].observations, steps[1].nextObservations]);
    expect(memory.bytes / 100).toBe(2 * (236 + 4 * (1 + 36 + 2)) + 8 + 3);
    steps[0].observations[0] = 0.5;
    expect(() => memory.add(steps[0])).toThrow(/uint8 has the value 0.5/);

    const game = await makeEnv('PixelCatch-v0', { numEnvs: 4, frameStack: 2 });
    const players = createPopulation(DQN, { env: game, size: 2, seed: 1, hp: { batchSize: 8 } });
    const run = (options) =>
      trainOffPolicy({
        env: game,
        pop: players,
        maxSteps: 120,
        evoSteps: 40,
        mutation: new Mutations(),
        ...QUIET,
        ...options,
      });
    const checkpointPath = scratch();
    const stop = new AbortController();
    const onGeneration = ({ generation }) => generation === 2 && stop.abort();
    const stopped = await run({ checkpointPath, workers: 2, signal: stop.signal, onGeneration });
    expect(stopped.fitnesses).toHaveLength(2);
    expect(bitsOf(await run({ resume: checkpointPath }))).toEqual(bitsOf(await run({})));
  });

  it('and other observations stack with the oldest first, and start afresh with each episode', async () => {
    const observationSpace = new Dict({ n: new Discrete(9), x: new Box({ low: -9, high: 9, shape: [1] }) });
    const look = ({ time }) => ({ observation: { n: time, x: [10 + time] } });
    const env = await makeEnv(
      probe({
        observationSpace,
        start: look,
        step: (_, episode) => ({ ...look(episode), reward: 0, truncated: episode.time === 3 }),
      }),
      { frameStack: 3 },
    );
    const seen = [[...(await env.reset()).observations], ...[1, 2, 3].map(() => [...env.step([0]).observations])];
    expect([...seen, [...env.current.finalObservations]].map(String)).toEqual([
      '0,0,0,10,10,10',
      '0,0,1,10,10,11',
      '0,1,2,10,11,12',
      '0,0,0,10,10,10',
      '1,2,3,11,12,13',
    ]);
  });
});

describe('a custom network', () => {
  const network = { module: moduleUrl('network.js'), options: { width: 16 } };

  it('learns and evolves, the same on workers as given directly, and loads again with its code', async () => {
    const env = await makeEnv('CartPole-v1', { numEnvs: 8 });
    const elitePath = join(scratch(), 'elite');
    const run = async (given, options) =>
      trainOnPolicy({
        env,
        pop: await createPopulation(PPO, {
          env,
          size: 2,
          seed: 1,
          network: given,
          hp: { lr: 5e-3 },
          search: { lr: { min: 1e-3, max: 1e-2 } },
        }),
        maxSteps: 200_000,
        evoSteps: 4096,
        target: 300,
        mutation: new Mutations({ none: 0 }),
        ...QUIET,
        ...options,
      });
    const result = await run(network, { workers: 2, elitePath });
    expect(result.stopReason).toBe('target');
    expect(bitsOf(await run(sines({ width: 16 })))).toEqual(bitsOf(result));
    expect((await loadAgent(elitePath, { network })).value([0, 0, 0.1, 0])).toBe(result.elite.value([0, 0, 0.1, 0]));
    await expect(loadAgent(elitePath, { network: sines({ width: 3 }) })).rejects.toThrow(/has the parameters/);
    await expect(loadAgent(elitePath)).rejects.toThrow(/loadAgent\(path, \{ network \}\)/);

    const [, mutated] = new Mutations({ none: 0, hyperparameters: 0 }).mutate(result.population);
    expect(mutated.weights().actor).not.toEqual(result.population[1].weights().actor);
    await expect(run(network, { mutation: new Mutations({ architecture: 1 }) })).rejects.toThrow(
      /custom network mutates only/,
    );
  });
});

it.each([
  [{ net: { cnn: { channels: [8] } } }, /net.cnn applies to images/],
  [{ net: { cnn: { channels: [8], kernels: [3, 3] } } }, /as many channels as kernels/],
  [{ net: { lstm: 8 } }, /need hp.recurrent/],
  [{ network: {} }, /network.parameters is required/],
  [{ network: sines({ width: 2 }), net: {} }, /net does not apply beside network/],
  [{ network: sines({ width: 2 }), hp: { recurrent: true } }, /can't have an LSTM/],
  [
    { network: { ...sines({ width: 2 }), forward: (_, input) => input } },
    /must give the shape \[1,2\] for actor, got \[1,4\]/,
  ],
])('createPopulation refuses case %#', async (options, message) => {
  const env = await makeEnv('CartPole-v1');
  expect(() => createPopulation(PPO, { env, ...options })[0].act([0, 0, 0, 0])).toThrow(message);
});

it('a team with CNNs, LSTMs and stacked frames opens from format version 1', async () => {
  const fixture = (name) => join(ROOT, 'test/fixtures/formats', name);
  const { observations, actions } = JSON.parse(readFileSync(fixture('team-v1.json'), 'utf8'));
  const player = (await loadAgent(fixture('team-v1.safetensors'))).player();
  expect(observations.flatMap((observation) => player.act(observation).a)).toBeAllClose(actions, { absolute: 1e-5 });
});
