import { Box, Discrete, DQN, defineAlgorithm, MultiDiscrete, PPO, tf } from 'finch-rl';
import { beforeEach, expect, it } from 'vitest';
import { captureWarnings } from '../support/helpers.js';
import { AGENTS, agentOf, exported, scriptFor } from './cases.js';

beforeEach(() => void captureWarnings());

const vector = new Box({ low: -3, high: 5, shape: [4] });

/** Picks the second of two actions with a sigmoid's probability, and uses none of Finch's distributions. */
function coin(withLogProb) {
  const chance = ({ nets, observation }) => tf.sigmoid(nets.actor(observation));
  return defineAlgorithm({
    name: 'Coin',
    kind: 'on-policy',
    networks: () => ({ actor: { outputs: 1 } }),
    act: (context) => ({
      action: tf.less(
        context.deterministic ? 0.5 : context.noise.uniform([context.observation.shape[0], 1]),
        chance(context),
      ),
    }),
    ...(withLogProb && {
      logProb: (context) => tf.log(tf.abs(tf.sub(tf.sub(1, context.action), chance(context)))),
    }),
    losses: { none: { loss: () => tf.scalar(0) } },
  });
}

const CASES = {
  PPO: AGENTS.PPO,
  'PPO, MultiDiscrete': () => agentOf(PPO, vector, new MultiDiscrete([3, 2]), { spread: 0.3 }),
  'PPO, MultiBinary': AGENTS['PPO, MultiBinary'],
  DQN: async () => {
    // A random action that is held makes successive calls alike, and their frequencies too noisy to compare.
    const agent = await agentOf(DQN, vector, new Discrete(3), { hp: { randomHold: 1 } });
    agent.state.replay.epsilon = 0.4;
    return agent;
  },
  "a user's logProb": () => agentOf(coin(true), vector, new Discrete(2), { spread: 0.4 }),
};
const WITH_MEMORY = {
  'PPO, recurrent and stacked': () =>
    agentOf(PPO, vector, new Discrete(3), { hp: { recurrent: true }, frameStack: 2, spread: 0.4 }),
};

/** How often each choice is made, laid out as probabilities are. */
function frequencies({ kind, n, nvec = [n] }, actions) {
  const flagsOf = (action) =>
    kind === 'MultiBinary'
      ? action
      : nvec.flatMap((count, i) => Array.from({ length: count }, (_, choice) => Number([action].flat()[i] === choice)));
  const flags = actions.map(flagsOf);
  return flags[0].map((_, i) => flags.reduce((total, row) => total + row[i], 0) / flags.length);
}

it.each(Object.entries(CASES))('are how often the agent acts so, with a seed or without: %s', async (name, make) => {
  const agent = await make();
  const [{ observation }] = scriptFor(agent).steps;
  const count = agent.probabilities(observation).length;
  const actionMask = Array.from({ length: count }, (_, i) => i !== 1 || name.includes('user'));
  const probabilities = agent.probabilities(observation, { actionMask });
  for (const isSeeded of [false, true]) {
    const actions = Array.from({ length: 3000 }, (_, seed) =>
      agent.act(observation, { actionMask, deterministic: false, seed: isSeeded ? seed : undefined }),
    );
    expect(frequencies(agent.actionSpace, actions)).toBeAllClose(probabilities, { absolute: 0.04 });
  }
});

it.each(Object.entries({ ...CASES, ...WITH_MEMORY, RainbowDQN: AGENTS.RainbowDQN }))(
  'are the same in the module, as are values and seeded actions: %s',
  async (name, make) => {
    const agent = await make();
    const { steps, episodes } = scriptFor(agent);
    const run = (policy) => {
      const ask = (who, { observation, actionMask }, i) => [
        who.probabilities(observation, { actionMask }),
        who.act(observation, { actionMask, deterministic: false, seed: (i - 3) * 2 ** 31 }),
      ];
      const player = policy.player();
      return [
        steps.map((step, i) => [ask(policy, step, i), name.includes('user') ? [] : policy.value(step.observation)]),
        episodes.flat().map((step, i) => ask(player, step, i)),
      ].flat(4);
    };
    expect(run(await exported(agent))).toBeAllClose(run(agent), { absolute: 2e-5, relative: 2e-5 });
  },
);

it("follow a player's episode without advancing it", async () => {
  const agent = await WITH_MEMORY['PPO, recurrent and stacked']();
  const [[last, ...earlier]] = scriptFor(agent).episodes;
  const [asked, plain] = [agent.player(), agent.player()];
  const atStart = asked.probabilities(last.observation);
  for (const { observation } of earlier) {
    asked.probabilities(observation);
    asked.act(observation, { deterministic: false, seed: 1 });
    plain.act(observation);
  }
  expect(asked.probabilities(last.observation)).toEqual(plain.probabilities(last.observation));
  expect(asked.probabilities(last.observation)).not.toEqual(atStart);
});

it("are refused by name where there are none, and a seed still decides the sample and spares the agent's stream", async () => {
  const observation = [1, 0, 2, 1];
  for (const [agent, reason] of [
    [await agentOf(PPO, vector, vector), 'its actions are Box'],
    [await agentOf(coin(false), vector, new Discrete(2)), 'has no logProb'],
  ]) {
    expect(() => agent.probabilities(observation)).toThrow(reason);
    const { random } = agent.state;
    const samples = () =>
      Array.from({ length: 20 }, (_, seed) => agent.act(observation, { deterministic: false, seed }));
    expect(samples()).toEqual(samples());
    expect(new Set(samples().map(String)).size).toBeGreaterThan(1);
    expect(agent.state.random).toEqual(random);
    const policy = await exported(agent);
    expect(policy.probabilities).toBeUndefined();
    for (const each of [agent, policy]) expect(() => each.act(observation, { seed: 1 })).toThrow('seed applies only');
  }
});
