// Agents whose exports are compared with them, in Node, in onnxruntime and in Chromium.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runInThisContext } from 'node:vm';
import {
  Box,
  CQN,
  createPopulation,
  DDPG,
  Dict,
  Discrete,
  DQN,
  defineAlgorithm,
  exportPolicy,
  IPPO,
  MADDPG,
  MATD3,
  MultiBinary,
  MultiDiscrete,
  Mutations,
  makeEnv,
  PPO,
  RainbowDQN,
  Random,
  SAC,
  TD3,
  TD3BC,
  Tuple,
  tf,
} from 'finch-rl';
import { expect } from 'vitest';
import { spaceFromData } from '#src/env/space-data.js';
import { maskSize } from '#src/env/spaces.js';
import { placedAgentsOf } from '#src/env/team.js';
import { moduleUrl, scratch } from '../support/helpers.js';
import { OPERATIONS } from './operations.js';

export const AWKWARD = `"'\`\${name}\\ */ </script>\n\u2028é🐦`;

const vector = (size) => new Box({ low: -3, high: 5, shape: [size] });
const image = (...shape) => new Box({ low: 0, high: 255, shape, dtype: 'uint8' });
const lopsided = new Box({ low: [-1, 2, -0.1], high: [3, 2.5, 0.3] });
const mixed = new Dict({
  screen: image(2, 7, 6),
  [AWKWARD]: new Discrete(3),
  rest: new Tuple([new MultiBinary(2), new MultiDiscrete([2, 3]), new Box({ low: 0, high: 9, shape: [2, 2] })]),
  level: new Box({ low: 0, high: 1, shape: [] }),
});
const mixedActions = new Dict({
  stick: lopsided,
  [AWKWARD]: new Discrete(3),
  rest: new Tuple([new MultiBinary(2), new Box({ low: [0], high: [9], dtype: 'int32' }), new MultiDiscrete([2, 3])]),
});
const team = { b: vector(3), [AWKWARD]: new Discrete(4), a: new Dict({ x: vector(2), y: new MultiBinary(2) }) };
const teamActions = { b: lopsided, [AWKWARD]: new Discrete(3), a: new Discrete(4) };

/** An agent with random weights and a normaliser that has seen something, so that every part of it counts. */
export async function agentOf(
  algorithm,
  observationSpace,
  actionSpace,
  { frameStack = undefined, mutateUntil = (_) => true, spread = 0.15, ...options } = {},
) {
  const possibleAgents = observationSpace.kind ? undefined : Object.keys(observationSpace);
  const factory = () => ({
    ...(possibleAgents && { possibleAgents }),
    observationSpace,
    actionSpace,
    reset() {},
    step() {},
  });
  const env = await makeEnv(factory, { frameStack });
  const net = 'network' in options ? undefined : { hidden: [12, 9] };
  let pop = await createPopulation(algorithm, { env, size: 2, seed: 1, net, ...options });
  const mutation = new Mutations({
    none: 0,
    architecture: 1,
    newLayer: 0.5,
    parameters: 0,
    hyperparameters: 0,
    activation: 0.2,
  });
  for (let round = 0; !mutateUntil(pop[1].architecture); round++) {
    expect(round).toBeLessThan(100);
    pop = mutation.mutate(pop);
  }
  const random = new Random(2);
  const weights = Object.entries(pop[1].weights()).map(([name, values]) => [
    name,
    values.map((value) => value + spread * random.normal()),
  ]);
  const agent = pop[1].clone({ weights: Object.fromEntries(weights) });
  agent.learner.observe(new Float32Array(20 * agent.observationSpace.size).map(() => 1 + 2 * random.normal()));
  return agent;
}

/** Its action is a function of the observation, which is `size` numbers. */
export function agentComputing(f, size, outputs) {
  const algorithm = defineAlgorithm({
    name: 'Own',
    kind: 'on-policy',
    networks: () => ({ unused: { free: [0] } }),
    act: (context) => ({ action: tf.reshape(tf.cast(f(context.observation, context), 'float32'), [1, -1]) }),
    losses: { none: { loss: ({ nets }) => tf.sum(nets.unused.free) } },
  });
  const unbounded = new Box({ low: -Infinity, high: Infinity, shape: [outputs] });
  return agentOf(algorithm, vector(size), unbounded, { hp: { normalizeObservations: false } });
}

/** Reads a target, a hyperparameter, and whether another agent is there. */
const Watchful = defineAlgorithm({
  name: 'Watchful',
  kind: 'off-policy',
  multiAgent: true,
  hyperparameters: { lr: { default: 0.3, description: 'A rate.' } },
  networks: ({ agents }) =>
    Object.fromEntries(agents.map(({ id }) => [`actor/${id}`, { outputs: 3, observes: [id], target: true }])),
  act: ({ agents, targets, hp }) =>
    agents.map(({ id, observation }) => ({
      action: tf.tanh(tf.add(targets[`actor/${id}`](observation), tf.mul(tf.expandDims(agents[1].present, 1), hp.lr))),
    })),
  losses: { none: { loss: () => tf.scalar(0) } },
});

const hasGrown = (layers) => layers.some(({ residual }) => residual);
const normalized = { normalizeObservations: true };
const recurrent = { hp: { recurrent: true }, net: { hidden: [10], lstm: 6 } };

export const AGENTS = {
  PPO: () => agentOf(PPO, vector(4), new Discrete(3), { hp: normalized }),
  'PPO, Box': () =>
    agentOf(PPO, new Discrete(9), lopsided, { net: { hidden: [9, 9], activation: 'gelu', layerNorm: true } }),
  'PPO, whole and half-bounded': () =>
    agentOf(PPO, vector(4), new Box({ low: [-4, 0], high: [9, Infinity], dtype: 'int32' })),
  'PPO, MultiDiscrete': () => agentOf(PPO, mixed, new MultiDiscrete([3, 2, 4]), { hp: normalized }),
  'PPO, MultiBinary': () => agentOf(PPO, vector(5), new MultiBinary(4), { net: { hidden: [] } }),
  'PPO, mixed actions': () => agentOf(PPO, vector(4), mixedActions),
  'PPO, recurrent': () => agentOf(PPO, vector(4), lopsided, recurrent),
  'PPO, stacked parts': () => agentOf(PPO, mixed, lopsided, { frameStack: 3 }),
  'PPO, mutated': () =>
    agentOf(PPO, image(1, 9, 8), lopsided, {
      hp: { recurrent: true },
      net: { hidden: [10], lstm: 6, cnn: { channels: [8], kernels: [3], strides: [2] } },
      mutateUntil: ({ actor }) => hasGrown(actor.hidden) && hasGrown(actor.encoder.images[0].layers),
      spread: 0.04,
    }),
  'PPO, swapChannels': () =>
    agentOf(PPO, image(13, 12, 3), lopsided, {
      swapChannels: true,
      frameStack: 2,
      net: { hidden: [8], cnn: { channels: [9, 8], kernels: [4, 3], strides: [2, 1], padding: 'valid' } },
    }),
  DQN: () => agentOf(DQN, image(2, 6, 6), new Discrete(4), { hp: { dueling: true } }),
  RainbowDQN: () => agentOf(RainbowDQN, vector(4), new Discrete(4)),
  CQN: () => agentOf(CQN, new MultiDiscrete([3, 4]), new Discrete(4), { net: { hidden: [9], activation: 'elu' } }),
  DDPG: () => agentOf(DDPG, vector(3), lopsided, { net: { hidden: [9], activation: 'silu' } }),
  TD3: () => agentOf(TD3, vector(3), lopsided, { net: { hidden: [9], activation: 'leakyRelu' } }),
  SAC: () => agentOf(SAC, vector(3), lopsided, { hp: normalized, mutateUntil: ({ actor }) => hasGrown(actor.hidden) }),
  TD3BC: () => agentOf(TD3BC, vector(3), lopsided),
  MADDPG: () => agentOf(MADDPG, team, teamActions),
  'MATD3, stacked': () => agentOf(MATD3, team, teamActions, { frameStack: 3 }),
  'IPPO, recurrent': () => agentOf(IPPO, team, { ...teamActions, a: new MultiDiscrete([2, 3]) }, recurrent),
  'IPPO, mixed actions': () =>
    agentOf(IPPO, team, { ...teamActions, a: mixedActions, b: new Tuple([new Discrete(3), lopsided]) }, recurrent),
  "a user's network": () =>
    agentOf(SAC, vector(4), lopsided, { network: { module: moduleUrl('network.js'), options: { width: 7 } } }),
  "a user's team": () => agentOf(Watchful, { a: vector(2), b: vector(2) }, { a: lopsided, b: lopsided }),
};

export const KERNELS = Object.fromEntries(
  Object.entries(OPERATIONS).map(([name, f]) => {
    const all = (x) => tf.concat([f(x)].flat().map((part) => tf.reshape(tf.cast(part, 'float32'), [-1])));
    return [
      name,
      () =>
        agentComputing(
          all,
          24,
          tf.tidy(() => all(tf.zeros([1, 24])).size),
        ),
    ];
  }),
);

/** Everything that the agent's module exports. */
export async function exported(agent) {
  const path = join(scratch(), 'policy.js');
  await exportPolicy(agent, { path });
  const code = readFileSync(path, 'utf8');
  const names = [...code.matchAll(/^export const \{?([\w, ]+)/gm)].map(([, declared]) => declared);
  return runInThisContext(`(() => { 'use strict';${code.replace(/^export /gm, '')} return { ${names} }; })()`);
}

function maskOf(space, random) {
  if (maskSize(space) === 0 || random.uniform() < 0.3) return undefined;
  if (space.kind === 'Tuple') return space.spaces.map((part) => maskOf(part, random));
  if (space.kind === 'Dict')
    return Object.fromEntries(Object.entries(space.spaces).map(([key, part]) => [key, maskOf(part, random)]));
  const legal = (n) => Array.from({ length: n }, () => random.integer(2)).with(random.integer(n), 1);
  return space.kind === 'MultiDiscrete' ? space.nvec.flatMap(legal) : legal(space.n);
}

/** Steps of `{ observation, actionMask }`. In a team, agents come and go. */
export function stepsFor({ observationSpace, actionSpace }, count, random) {
  const seats = placedAgentsOf({ observationSpace, actionSpace });
  return Array.from({ length: count }, () => {
    if (!seats) return { observation: observationSpace.sample(random), actionMask: maskOf(actionSpace, random) };
    const acting = seats.filter(() => random.uniform() < 0.75);
    const each = (value) => Object.fromEntries(acting.map((seat) => [seat.id, value(seat)]));
    return {
      observation: each((seat) => seat.observationSpace.sample(random)),
      actionMask: each((seat) => maskOf(seat.actionSpace, random)),
    };
  });
}

/** What to give `act`, and episodes to give a player. */
export function scriptFor(agent) {
  const random = new Random(3);
  const { frames } = agent.state;
  const single = frames ? { observationSpace: spaceFromData(frames.space), actionSpace: agent.actionSpace } : agent;
  return { steps: stepsFor(agent, 6, random), episodes: [7, 7].map((count) => stepsFor(single, count, random)) };
}

/** Self-contained, since a browser runs it too. */
export function play(policy, { steps, episodes }) {
  const actions = steps.map(({ observation, actionMask }) => policy.act(observation, { actionMask }));
  const player = policy.player();
  for (const episode of episodes) {
    for (const { observation, actionMask } of episode) actions.push(player.act(observation, { actionMask }));
    player.reset();
  }
  return actions;
}

const numbersOf = (value) => (typeof value === 'number' ? [value] : Object.values(value).flatMap(numbersOf));
const formOf = (value) => JSON.stringify(value, (_, item) => (typeof item === 'number' ? 0 : item));

export function expectSameActions(actual, expected) {
  expect(new Set(expected.map((action) => JSON.stringify(action))).size).toBeGreaterThan(1);
  expect(formOf(actual)).toBe(formOf(expected));
  expect(numbersOf(actual)).toBeAllClose(numbersOf(expected), { absolute: 2e-5, relative: 2e-5 });
}
