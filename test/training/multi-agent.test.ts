import { join } from 'node:path';
import * as finch from 'finch-rl';
import { describe, expect, it } from 'vitest';
import Relay from '../modules/team.js';
import { bitsOf, captureWarnings, moduleUrl, scratch } from '../support/helpers.js';

const { createPopulation, evaluate, IPPO, MADDPG, MATD3, MultiAgentReplayBuffer, makeEnv } = finch;
const relay = await makeEnv(moduleUrl('team.js'), { numEnvs: 4 });
const NET = { hidden: [32, 32] };

const trainerFor = ({ kind }) =>
  kind === 'on-policy' ? finch.trainMultiAgentOnPolicy : finch.trainMultiAgentOffPolicy;
const train = (algorithm, { hp = {}, size = 1, seed = 1, env = relay, ...options }) =>
  trainerFor(algorithm)({
    env,
    pop: createPopulation(algorithm, { env, size, seed, net: NET, hp }),
    workers: 0,
    verbose: false,
    ...options,
  });

describe('agents that differ in spaces, and join and leave mid-episode', () => {
  const offPolicy = { gamma: 0.5, learnStep: 4, batchSize: 64, tau: 0.05 };
  it.each([
    ['MADDPG', MADDPG, offPolicy, 6000],
    ['MATD3', MATD3, { ...offPolicy, policyNoise: 0.02 }, 6000],
    ['IPPO', IPPO, { gamma: 0.5, learnStep: 256, batchSize: 64, actionStdInit: -1.5 }, 20_000],
  ])('learn their best actions and their own values with %s', async (_, algorithm, hp, maxSteps) => {
    for (const seed of [1, 2]) {
      const [agent] = (await train(algorithm, { hp, seed, maxSteps, evoSteps: maxSteps })).population;
      const { agentMeans } = await evaluate(agent, relay, { seed: 1 });
      expect([agentMeans.early, agentMeans.cut, agentMeans.late]).toBeAllClose([1, 2, 3], { absolute: 0.15 });
      // A termination ends the sum: 1, and for three steps 1 + γ + γ².
      const { early, cut } = agent.value({ early: 1, cut: [1] });
      expect([early, agent.value({ cut: [1], late: [1, 1] }).late]).toBeAllClose([1, 1.75], { absolute: 0.25 });
      // A truncation does not: 1 / (1 − γ). A centralised critic has to guess at a joint state that it never saw.
      if (algorithm === IPPO) expect(cut).toBeCloseTo(2, 0.3);
    }
  });

  it('pass checkEnv, also as a live environment and with stacked frames', async () => {
    expect(await finch.checkEnv(new Relay())).toEqual({ ok: true, errors: [], warnings: [] });
    const env = await makeEnv(Relay, { frameStack: 2 });
    const { elite } = await train(IPPO, { env, maxSteps: 64, hp: { recurrent: true, shareParameters: true } });
    const [player, live] = [elite.player(), new Relay()];
    let total = 0;
    for (let { observation, info } = live.reset({ seed: 3 }); Object.keys(observation).length > 0; ) {
      const step = live.step(player.act(observation, { actionMask: { early: info?.early.actionMask } }));
      total += Object.values(step.reward).reduce((sum, reward) => sum + reward);
      observation = Object.fromEntries(
        Object.entries(step.observation).filter(([id]) => !step.terminated[id] && !step.truncated[id]),
      );
    }
    let batch = await env.playOnce([3]);
    const actor = elite.actorFor(1, true);
    while (!batch.terminated[0]) batch = await env.step(actor.act(batch.observations, batch.actionMasks));
    expect(total).toBeCloseTo(batch.episodeReturns[0], 5);
  });
});

it.each([
  ['MATD3', MATD3, { batchSize: 16 }],
  ['IPPO', IPPO, { learnStep: 100, batchSize: 32, recurrent: true, maxSeqLen: 2, updateEpochs: 1 }],
])('%s gives the same bits across worker counts and a resume, and its elite loads again', async (_, algorithm, hp) => {
  const [runDir, mutation] = [scratch(), new finch.Mutations({ none: 0, architecture: 0.6 })];
  const common = { hp, size: 2, maxSteps: 300, evoSteps: 100, mutation, sumScores: false };
  const whole = await train(algorithm, common);
  expect(bitsOf(await train(algorithm, { ...common, checkpoint: 200, runDir, workers: 2 }))).toEqual(bitsOf(whole));
  const resume = join(runDir, 'checkpoints/step-000000200.safetensors');
  expect(bitsOf(await train(algorithm, { ...common, resume, elitePath: join(runDir, 'elite') }))).toEqual(
    bitsOf(whole),
  );
  const observation = { cut: [1], late: [0, 1] };
  expect((await finch.loadAgent(join(runDir, 'elite'))).player().act(observation)).toEqual(
    whole.elite.player().act(observation),
  );
});

it('scores a team by its sum, or by its mean with each agent reported', async () => {
  const [summed, apart] = [await train(IPPO, { maxSteps: 64 }), await train(IPPO, { maxSteps: 64, sumScores: false })];
  const [[own]] = apart.agentFitnesses;
  expect([Object.keys(own).sort(), summed.agentFitnesses]).toEqual([['cut', 'early', 'late'], undefined]);
  expect([summed.fitnesses[0][0], 3 * apart.fitnesses[0][0]]).toBeAllClose(
    Array(2).fill(own.cut + own.early + own.late),
    { absolute: 1e-9 },
  );
});

it("keeps an absent agent's rows out of its statistics, and fills its stack when it joins", async () => {
  const { observationStats } = (await train(IPPO, { maxSteps: 64 })).elite.state;
  // The last element that has statistics is the time that `late` sees: 1, 2 and 3.
  expect([observationStats.agentCounts, observationStats.mean.at(-4)]).toEqual([[32, 16, 48], 2]);
  const env = await makeEnv(Relay, { frameStack: 3 });
  await env.reset({ seed: 1 });
  expect([...env.step([3, 0, 0]).observations.subarray(-9, -3)].filter((_, i) => i % 2)).toEqual([1, 1, 1]);
});

it('does not bring back an agent whose entries linger, and counts what it is still paid', async () => {
  const warnings = captureWarnings();
  const each = (value) => ({ a: value, b: value });
  const given = [];
  const env = {
    possibleAgents: ['a', 'b'],
    observationSpace: each(new finch.Box({ low: 100, high: 101, shape: [1] })),
    actionSpace: each(new finch.Discrete(2)),
    reset() {
      given.length = 0;
      return { observation: each([100]) };
    },
    step(actions) {
      const time = given.push(Object.keys(actions).join(''));
      return {
        observation: each([100]),
        reward: each(1),
        terminated: { a: time === 1, b: time === 4 },
        truncated: each(false),
      };
    },
  };
  const { agentMeans } = await evaluate(createPopulation(IPPO, { env })[0], env, { episodes: 1 });
  expect([given, agentMeans]).toEqual([['ab', 'b', 'b', 'b'], each(4)]);
  expect(warnings).toEqual([expect.stringMatching(/pays agents in steps in which they did not act/)]);
  expect((await finch.checkEnv(env)).errors).toEqual([]);
});

it('IPPO shares networks among the agents that have the same spaces', async () => {
  const networks = async (id, shareParameters) =>
    Object.keys(createPopulation(IPPO, { env: await makeEnv(id), hp: { shareParameters } })[0].architecture);
  expect(await networks('simple_spread', true)).toEqual(['actor/agent_0', 'critic/agent_0']);
  expect(
    [await networks('simple_spread', false), await networks('simple_speaker_listener', true)].map(
      ({ length }) => length,
    ),
  ).toEqual([6, 4]);
});

it('a buffer takes records by agent as it takes collected steps', async () => {
  const env = await makeEnv(Relay);
  const [agent] = createPopulation(MADDPG, { env, size: 1, seed: 1 });
  const [collected, recorded] = [new MultiAgentReplayBuffer(), new MultiAgentReplayBuffer({ env })];
  const flat = await finch.collectTransitions(agent, env);
  collected.add(flat);
  const live = new Relay();
  live.state.cue = flat.observations[0];
  const [observation, action] = [live.look(['early', 'cut']), { cut: [flat.actions[0]], early: flat.actions[1] }];
  const { observation: nextObservation, ...rest } = live.step(action);
  recorded.add({ observation, action, nextObservation, actionMask: { early: [1, 1, 0] }, ...rest });
  expect(await agent.clone().learn(recorded.sample(2))).toEqual(await agent.clone().learn(collected.sample(2)));
  const odd = collected.sample(2);
  odd.actions[1] = 3;
  await expect(agent.learn(odd)).rejects.toThrow(/batch.actions, row 0, element 1: must be a whole number from 0 to 2/);
  expect(() => collected.add({ observation })).toThrow(/new MultiAgentReplayBuffer\(\{ env \}\)/);
  expect(() => recorded.add({ observation, action, nextObservation, ...rest, reward: { cut: 1 } })).toThrow(
    /early acted, but has no reward/,
  );
});

const broken = (change) => () => Object.assign(new Relay(), change);
it.each([
  [() => createPopulation(finch.PPO, { env: relay }), /PPO is a single-agent algorithm.* Use MADDPG, MATD3 or IPPO/],
  [async () => createPopulation(IPPO, { env: await makeEnv('CartPole-v1') }), /IPPO is a multi-agent algorithm/],
  [
    () => finch.trainOnPolicy({ env: relay, pop: createPopulation(IPPO, { env: relay }) }),
    /Use trainMultiAgentOnPolicy/,
  ],
  [() => train(MADDPG, { memory: new finch.PrioritizedReplayBuffer() }), /uniform and one-step/],
  [() => train(MADDPG, { hp: { nStep: 3 } }), /unknown key "nStep"/],
  [() => createPopulation(MADDPG, { env: relay })[0].act({ erly: 1 }), /unknown agent "erly". Did you mean "early"/],
  [
    () => makeEnv(broken({ possibleAgents: ['early', 'other'] })),
    /observationSpace must be a record .* none for "other"/,
  ],
  [
    () => train(IPPO, { env: broken({ step: () => ({ observation: {}, reward: 1 }) })() }),
    /step\(\)'s reward must be a record keyed by agent id/,
  ],
])('refuses bad input, case %#', (start, message) => expect((async () => start())()).rejects.toThrow(message));
