import { join } from 'node:path';
import {
  Box,
  CQN,
  cloneBehavior,
  createPopulation,
  DDPG,
  Dict,
  Discrete,
  DQN,
  evaluate,
  IPPO,
  loadAgent,
  loadTransitions,
  MADDPG,
  MATD3,
  Mutations,
  makeEnv,
  PPO,
  RainbowDQN,
  Random,
  recordDataset,
  SAC,
  TD3,
  TD3BC,
  tf,
  trainOffline,
  trainOffPolicy,
  trainOnPolicy,
} from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { resolved, runOf, trained } from '../cli/support.js';
import { bitsOf, scratch } from '../support/helpers.js';

const cartPole = await makeEnv('CartPole-v1', { numEnvs: 4, maxEpisodeSteps: 100 });
const pendulum = await makeEnv('Pendulum-v1', { numEnvs: 4, maxEpisodeSteps: 30 });
const net = { hidden: [16, 16] };
const QUIET = { workers: 0, verbose: false };
const one = (algorithm, env, options = {}) =>
  createPopulation(algorithm, { env, size: 1, seed: 1, ...('from' in options ? {} : { net }), ...options })[0];
const balance = ([x, v, angle, spin]) => Number(0.05 * x + 0.2 * v + 3 * angle + spin > 0);
const brake = ([, , spin]) => [-Math.tanh(spin)];
const balanced = await recordDataset(balance, cartPole, { episodes: 10, seed: 1 });
const braked = await recordDataset(brake, pendulum, { episodes: 20, seed: 1 });
const offline = async (algorithm, dataset, options = {}) =>
  (await trainOffline({ pop: [one(algorithm, dataset, options)], dataset, maxSteps: 100, ...QUIET })).elite;
const td3bc = await offline(TD3BC, braked);
const actionsOf = (agent, data) => agent.actBatch(data.observations);

describe('from', () => {
  it.each([TD3BC, TD3, DDPG, SAC])('gives $name the actions and values of a TD3BC agent, and back', (algorithm) => {
    const pop = createPopulation(algorithm, { env: pendulum, size: 2, seed: 2, from: td3bc });
    for (const agent of [...pop, one(TD3, pendulum, { from: pop[1] })])
      expect(actionsOf(agent, braked)).toEqual(actionsOf(td3bc, braked));
    expect(pop[0].weights().critic).toEqual(td3bc.weights().critic);
    expect(pop[1].hp).not.toEqual(pop[0].hp);
  });

  it('takes the settings that the networks depend on, and their evolved shapes', async () => {
    const cqn = await offline(CQN, balanced, { hp: { dueling: true, gamma: 0.9 } });
    const [from] = new Mutations({
      architecture: 1,
      resample: 0,
      parameters: 0,
      hyperparameters: 0,
      mutateElite: true,
    }).mutate([cqn]);
    const dqn = one(DQN, cartPole, { from });
    expect(dqn.hp).toMatchObject({ dueling: true, gamma: 0.9 });
    expect(dqn.architecture).toEqual(from.architecture);
    expect(dqn.architecture).not.toEqual(cqn.architecture);
    expect(actionsOf(dqn, balanced)).toEqual(actionsOf(from, balanced));
  });

  it('serves teams, LSTMs and Rainbow', async () => {
    const team = await makeEnv('simple_spread');
    for (const [source, target, env, hp] of [
      [MADDPG, MATD3, team, {}],
      [IPPO, IPPO, team, { shareParameters: true }],
      [PPO, PPO, cartPole, { recurrent: true }],
      [RainbowDQN, RainbowDQN, cartPole, { numAtoms: 5 }],
    ]) {
      const from = one(source, env, { hp, seed: 7 });
      expect(one(target, env, { from }).weights()).toMatchObject(from.weights());
    }
  });

  it('brings a custom network along', () => {
    const network = {
      parameters: ({ inputs, outputs }) => ({ w: [inputs, outputs] }),
      forward: ({ w }, x) => tf.matMul(x, w),
    };
    const [from] = createPopulation(CQN, { env: cartPole, size: 1, seed: 5, network });
    expect(actionsOf(one(DQN, cartPole, { from }), balanced)).toEqual(actionsOf(from, balanced));
  });

  it('gives a twin critic values close to the first, but not equal', () => {
    const { critic, critic2 } = one(TD3, pendulum, { from: one(DDPG, pendulum, { from: td3bc }) }).weights();
    const gap = Math.max(...critic.map((weight, i) => Math.abs(weight - critic2[i])));
    expect(gap).toBeGreaterThan(0);
    expect(gap).toBeLessThan(0.1);
  });

  it.each([
    [DQN, cartPole, { from: td3bc }, 'observationSpace of the agent in from'],
    [PPO, pendulum, { from: td3bc }, "PPO can't start from this TD3BC agent: its actor network is of another form"],
    [DQN, cartPole, { from: one(PPO, cartPole) }, 'no network named q'],
    [RainbowDQN, cartPole, { from: one(DQN, cartPole) }, 'its q network is of another form'],
    [DQN, cartPole, { from: one(DQN, cartPole), hp: { dueling: true } }, 'hp.dueling is true, but from has false'],
    [TD3, pendulum, { from: td3bc, hp: { normalizeObservations: false } }, 'hp.normalizeObservations is false'],
    [TD3, pendulum, { from: td3bc, net: { hidden: [8] } }, 'net.hidden is [8], but from has [16,16]'],
    [TD3, pendulum, { from: 'elite.safetensors' }, 'from must be an agent'],
    [TD3, pendulum, { warmUp: 5 }, 'warmUp needs from'],
  ])('refuses what does not fit: case %#', (algorithm, env, options, cause) => {
    expect(() => one(algorithm, env, options)).toThrow(cause);
  });

  it('holds the policy and the normaliser at first, while the critic learns', async () => {
    const run = (options) =>
      trainOffPolicy({
        env: pendulum,
        pop: [one(TD3, pendulum, { from: td3bc, ...options })],
        maxSteps: 400,
        ...QUIET,
      });
    const { elite } = await run({});
    expect(actionsOf(elite, braked)).toEqual(actionsOf(td3bc, braked));
    expect(elite.weights().critic).not.toEqual(td3bc.weights().critic);
    // The anchor, which lasts for three warm-ups, would drift with the normaliser.
    expect((await run({ warmUp: 60 })).elite.state.observationStats).toEqual(
      one(TD3, pendulum, { from: td3bc }).state.observationStats,
    );
    for (const warmUp of [0, 50])
      expect((await run({ warmUp })).elite.weights().actor).not.toEqual(td3bc.weights().actor);
  });

  it('takes no random actions through learningDelay, and starts epsilon low', async () => {
    const { agent: from } = await cloneBehavior(one(DQN, cartPole), balanced, { updates: 500 });
    const metricsOf = async (options) => {
      let metrics = {};
      const onGeneration = ({ members }) => {
        metrics = members[0].metrics;
      };
      const pop = [one(DQN, cartPole, { from, hp: { randomHold: 1 } })];
      await trainOffPolicy({
        env: cartPole,
        pop,
        maxSteps: 800,
        learningDelay: 700,
        onGeneration,
        ...QUIET,
        ...options,
      });
      return metrics;
    };
    expect(await metricsOf({})).toMatchObject({ epsilon: 0.1, trainReturn: expect.toSatisfy((mean) => mean > 80) });
    expect((await metricsOf({ epsStart: 1 })).trainReturn).toBeLessThan(50);
  });

  it('gives the same bits from a saved member, on a worker', async () => {
    const agent = one(SAC, pendulum, { from: td3bc, warmUp: 50 });
    const path = join(scratch(), 'agent.safetensors');
    await agent.save(path);
    const run = async (member, workers) =>
      bitsOf(await trainOffPolicy({ env: pendulum, pop: [member], maxSteps: 400, evoSteps: 200, ...QUIET, workers }));
    expect(await run(await loadAgent(path), 1)).toEqual(await run(agent, 0));
  });

  it('is the key network.from of a config', async () => {
    const path = join(scratch(), 'agent.safetensors');
    await td3bc.save(path);
    const config = `algorithm: SAC\nenvironment: { name: Pendulum-v1, max_episode_steps: 10 }\nnetwork: { from: ${path} }
training: { pop_size: 1, max_steps: 80, hpo: false, workers: 0 }\ntracking: { verbose: false }`;
    const document = await resolved(config);
    expect(document).toMatchObject({ algorithm: { alpha: 0.02 }, network: { hidden: [16, 16], from: path } });
    // What a run folder keeps must be accepted again, for a resume.
    const { elite } = await trained(await runOf(JSON.stringify(document)));
    expect(actionsOf(elite, braked)).toEqual(actionsOf(td3bc, braked));
  });
});

describe('recordDataset with a function', () => {
  it('gives in memory what it writes to a folder, from a player that answers late', async () => {
    const path = join(scratch(), 'data-v0');
    await recordDataset(async (observation) => balance(observation), cartPole, { episodes: 10, seed: 1, path });
    expect(await loadTransitions(path)).toEqual(balanced);
  });

  it('plays the episodes that an agent plays', async () => {
    const options = { episodes: 5, seed: 3 };
    const [byAgent, byFunction] = [td3bc, (observation) => td3bc.act(observation)];
    const { rewards } = await recordDataset(byAgent, pendulum, options);
    for (const [i, reward] of (await recordDataset(byFunction, pendulum, options)).rewards.entries())
      expect(reward).toBeCloseTo(rewards[i], 3);
  });

  it('refuses an action outside the space, and options that do not apply', async () => {
    await expect(recordDataset(() => 2, cartPole)).rejects.toThrow("the player's action");
    await expect(recordDataset(() => [9], pendulum)).rejects.toThrow('lies outside');
    await expect(recordDataset(balance, cartPole, { deterministic: false })).rejects.toThrow('applies to an agent');
  });
});

describe('cloneBehavior', () => {
  it.each([PPO, DQN])('teaches $name to balance, and what that is worth', async (algorithm) => {
    const given = one(algorithm, cartPole, { hp: { gamma: 0.9 } });
    const before = given.weights();
    const { agent } = await cloneBehavior(given, balanced, { updates: 1000 });
    expect((await evaluate(agent, cartPole, { seed: 2 })).mean).toBe(100);
    // Every step earns 1, and the episodes were only cut off.
    expect(Math.abs(agent.value([0, 0, 0.02, 0]) - 1 / (1 - 0.9))).toBeLessThan(1);
    expect(given.weights()).toEqual(before);
    const train = algorithm === PPO ? trainOnPolicy : trainOffPolicy;
    const pop = [one(algorithm, cartPole, { from: agent })];
    const { fitnesses } = await train({ env: cartPole, pop, maxSteps: 2048, evoSteps: 1024, ...QUIET });
    expect(fitnesses.flat()).toEqual([100, 100]);
  });

  it.each([PPO, SAC, TD3])("teaches $name continuous actions in the environment's units", async (algorithm) => {
    const { agent } = await cloneBehavior(one(algorithm, pendulum), braked, { updates: 600 });
    const errors = actionsOf(agent, braked).map((action, row) => Math.abs(action - braked.actions[row]));
    expect(errors.reduce((a, b) => a + b) / braked.size).toBeLessThan(0.1);
  });

  it('teaches a mixed action, with a mask on its discrete part', async () => {
    const random = new Random(1);
    const look = () => ({ observation: [random.uniform(-1, 1)], info: { actionMask: { gear: [0, 1, 1] } } });
    const env = {
      observationSpace: new Box({ low: -1, high: 1, shape: [1] }),
      actionSpace: new Dict({ aim: new Box({ low: 0, high: 10, shape: [1] }), gear: new Discrete(3) }),
      reset: look,
      step: () => ({ ...look(), reward: 0, terminated: true, truncated: false }),
    };
    const data = await recordDataset(([x]) => ({ aim: [5 + 4 * x], gear: x > 0 ? 2 : 1 }), env, { episodes: 200 });
    const { agent } = await cloneBehavior(one(PPO, env), data, { updates: 600 });
    expect(agent.act([0.5], { actionMask: { gear: [0, 1, 1] } })).toEqual({ aim: [expect.closeTo(7, 0)], gear: 2 });
    expect(agent.act([-0.5], { actionMask: { gear: [0, 1, 1] } })).toEqual({ aim: [expect.closeTo(3, 0)], gear: 1 });
    await expect(recordDataset(() => ({ aim: [1], gear: 0 }), env)).rejects.toThrow('mask forbids the action 0');
  });

  it('refuses an agent or a dataset that does not fit', async () => {
    await expect(cloneBehavior(one(RainbowDQN, cartPole), balanced)).rejects.toThrow('neither logProb nor');
    await expect(cloneBehavior(one(PPO, cartPole, { hp: { recurrent: true } }), balanced)).rejects.toThrow('LSTM');
    await expect(cloneBehavior(one(PPO, cartPole), braked)).rejects.toThrow('observationSpace of the dataset');
  });
});

describe('trainOffline without an environment', () => {
  it('scores by the actions of every tenth episode, which it does not learn from', async () => {
    const run = (dataset, workers = 0) =>
      trainOffline({ pop: [one(CQN, dataset)], dataset, maxSteps: 200, ...QUIET, workers });
    const { elite, eliteFitness } = await run(balanced);
    const wrong = actionsOf(elite, balanced).filter((action, row) => row >= 900 && action !== balanced.actions[row]);
    expect(eliteFitness).toBeCloseTo(-wrong.length / 100, 10);
    const flipped = await run(
      { ...balanced, actions: balanced.actions.map((action, row) => (row < 900 ? action : 1 - action)) },
      1,
    );
    expect(flipped.elite.weights()).toEqual(elite.weights());
    expect(flipped.eliteFitness).toBeCloseTo(-1 - eliteFitness, 10);
  });

  it('needs no environment in a config either', async () => {
    const path = join(scratch(), 'data-v0');
    await recordDataset(balance, cartPole, { episodes: 2, seed: 1, path });
    const config = `algorithm: CQN\nenvironment: { dataset: ${path} }\ntraining: { pop_size: 1, max_steps: 20, hpo: false, workers: 0 }\ntracking: { verbose: false }`;
    const run = await runOf(JSON.stringify(await resolved(config)));
    expect((await trained(run, scratch())).eliteFitness).toBeLessThanOrEqual(0);
  });

  it('refuses what needs episodes, and data without spaces', async () => {
    const pop = [one(CQN, balanced)];
    await expect(trainOffline({ pop, dataset: balanced, evalLoop: 2 })).rejects.toThrow('evalLoop applies to episodes');
    const dataset = await recordDataset(balance, cartPole, { episodes: 1 });
    await expect(trainOffline({ pop, dataset })).rejects.toThrow('at least 2 episodes');
    expect(() => one(CQN, { ...balanced, actionSpace: undefined })).toThrow('does not name its spaces');
  });
});
