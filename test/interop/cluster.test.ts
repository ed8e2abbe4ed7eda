import { appendFileSync, cpSync, existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import * as finch from 'finch-rl';
import { beforeAll, describe, expect, it } from 'vitest';
import { ClusterExecutor } from '#src/cluster/executor.js';
import { DATA } from '../modules/hint.js';
import { bitsOf, captureWarnings, SMALL, scratch } from '../support/helpers.js';
import { chatGym, pairGym, responseGym, trainedAgent } from '../support/llm.js';
import { writeTinyModel } from '../support/tiny-model.js';
import './bridge-support.js';
import { LEAK, project, startRedis, startWorker, tempFolder } from './cluster-support.js';

const { createPopulation, makeEnv } = finch;
const root = project();
// As on another machine, the worker has its own copy, at another path.
const copy = tempFolder();
const model = await finch.loadModel(join(root, 'model'));
const cartPole = await makeEnv('CartPole-v1', { numEnvs: 2 });
const team = await makeEnv('simple_speaker_listener', { numEnvs: 2 });
const SHORT = { maxSteps: 256, evoSteps: 128, evalSteps: 20, mutation: new finch.Mutations(), verbose: false };
const SHARED = { maxSteps: undefined, totalSteps: 1200 };
const popOf = (algorithm, env, more = {}) =>
  createPopulation(algorithm, { env, size: 2, seed: 1, net: SMALL.net, hp: { batchSize: 32 }, ...more });
const onPolicy = (env, options) => finch.trainOnPolicy({ env, pop: popOf(finch.PPO, env), ...SHORT, ...options });
const redis = await startRedis();
const cluster = { url: redis.url, root };

beforeAll(async () => {
  cpSync(root, copy, { recursive: true });
  await startWorker(redis.url, copy, { flags: ['--allow-python', 'bridge_envs'] });
});

/** Writes a file on both machines. */
function writeBoth(name, text) {
  for (const folder of [root, copy]) writeFileSync(join(folder, name), text);
  return join(root, name);
}

function finetune(train, algorithm, options, hp = {}) {
  const pop = createPopulation(algorithm, { model, size: 2, seed: 1, hp });
  return train({ pop, maxSteps: 2, evoSteps: 1, evalRows: 4, verbose: false, ...options });
}

function reasoning(task, place) {
  const env = new finch.ReasoningGym({ ...task, batchSize: 2 });
  return finetune(finch.finetuneLlmReasoning, finch.GRPO, { env, ...place }, { groupSize: 2, maxNewTokens: 2 });
}

function agentTrainer(options, { cluster, workers }, more = {}) {
  const config = {
    ...{ seed: 1, cluster, workers, 'model.name': model.name, 'tracking.verbose': false, 'rollout.maxTurns': 2 },
    ...{ 'training.maxSteps': 2, 'evolution.evoSteps': 1, 'data.trainBatchSize': 2, 'validation.rows': 2 },
    ...{ 'algorithm.groupSize': 2, 'algorithm.maxNewTokens': 2, ...more },
  };
  return new finch.AgentTrainer({ ...DATA, ...options, config });
}

const SUMS = Array.from({ length: 4 }, (_, i) => ({ question: `${i}+1`, answer: `${i + 1}` }));

describe('the cluster gives the bits of this machine', () => {
  it.each(
    Object.entries({
      'offline, with priorities': (place) => {
        const random = new finch.Random(1);
        const observation = () => Array.from({ length: 4 }, () => random.normal());
        const memory = new finch.PrioritizedReplayBuffer({ capacity: 500 });
        for (let i = 0; i < 500; i++) {
          const [action, terminated] = [i % 2, i % 9 === 0];
          memory.add({ observation: observation(), action, reward: i % 3, nextObservation: observation(), terminated });
        }
        return finch.trainOffline({ env: cartPole, pop: popOf(finch.CQN, cartPole), memory, ...SHORT, ...place });
      },
      'with a curriculum and a schedule, through the Python bridge': async (place) => {
        const env = await makeEnv('gymnasium:Pendulum-v1', { options: { g: 10 } });
        const pop = popOf(finch.PPO, env, { hp: { batchSize: 32, lr: { from: 1e-3, to: 1e-4 } } });
        const train = (curriculum) => onPolicy(env, { pop, curriculum, evalLoop: 1, ...place });
        const [changed, plain] = [await train(() => ({ g: 0 })), await train(undefined)];
        await env.close();
        expect(changed.fitnesses[0]).toEqual(plain.fitnesses[0]);
        expect(changed.fitnesses[1]).not.toEqual(plain.fitnesses[1]);
        return changed;
      },
      'for members that share rollouts': (place) => onPolicy(cartPole, { ...SHARED, ...place }),
      'for members that share replay': (place) =>
        finch.trainOffPolicy({ env: cartPole, pop: popOf(finch.DQN, cartPole), ...SHORT, ...SHARED, ...place }),
      ...Object.fromEntries(
        [finch.PPO, finch.DQN].map((algorithm) => [
          `for self-play of ${algorithm.name}, with a bot and an agent as opponents`,
          async (place) => {
            const env = await finch.makeEnv('KuhnPoker-v0', { numEnvs: 4 });
            const opponents = [{ module: writeBoth('bets.js', 'export default () => 1;') }, popOf(finch.PPO, env)[0]];
            const { evalSteps: _, ...short } = SHORT;
            return finch.trainSelfPlay({ env, pop: popOf(algorithm, env), opponents, ...short, ...place });
          },
        ]),
      ),
      'for teams, on-policy': (place) =>
        finch.trainMultiAgentOnPolicy({ env: team, pop: popOf(finch.IPPO, team), ...SHORT, ...place }),
      'for teams, off-policy': (place) =>
        finch.trainMultiAgentOffPolicy({ env: team, pop: popOf(finch.MATD3, team), ...SHORT, ...place }),
      "with a user's TypeScript and algorithm, and a closure as fitness": async (place) => {
        const file = writeBoth('typed.ts', "import Signs from './envs.js';\nexport default Signs as unknown;");
        const env = await makeEnv(file, { numEnvs: 2 });
        const pop = await popOf({ module: join(root, 'reinforce.js') }, env, { hp: {} });
        return onPolicy(env, { pop, fitness: (episodes) => episodes.filter(({ info }) => info.won).length, ...place });
      },
      'with a Python environment': async (place) => {
        const env = await makeEnv('gymnasium:CartPole-v1');
        return onPolicy(env, place).finally(() => env.close());
      },
      'for DPO': (place) => finetune(finch.finetuneLlmPreference, finch.DPO, { env: pairGym(), ...place }),
      'for SFT, with a gym for each member': (place) =>
        finetune(finch.finetuneLlmSft, finch.SFT, { envFn: (i) => responseGym({ batchSize: 2 + i }), ...place }),
      'for SFT on conversations with tools': (place) =>
        finetune(finch.finetuneLlmSft, finch.SFT, { env: chatGym(), ...place }),
      'on a built-in task': (place) => reasoning(finch.makeTask('arithmetic', { trainSize: 4, testSize: 4 }), place),
      'for weighted rewards, a judge, a schedule and a warm start as the reference': (place) => {
        const module = writeBoth(
          'judge.js',
          'export default (texts, _a, _q, _row, _details, { scale }) => texts.map((text) => scale * (text > texts[0]));',
        );
        const rewards = [
          { name: 'correct', fn: finch.gsm8kReward, weight: 2 },
          { name: 'judge', fn: { module, options: { scale: 3 } }, group: true },
        ];
        const env = new finch.ReasoningGym({ trainDataset: SUMS, testDataset: SUMS, batchSize: 2, rewards });
        const hp = { groupSize: 4, maxNewTokens: 2, beta: 1, referencePolicy: 'initial', lrSchedulerType: 'cosine' };
        const pop = createPopulation(finch.GRPO, { model, from: trainedAgent(finch.SFT, model), size: 2, seed: 1, hp });
        return finch.finetuneLlmReasoning({ pop, env, maxSteps: 2, evoSteps: 1, verbose: false, ...place });
      },
      'on a task of reasoning-gym': async (place) =>
        reasoning(await finch.loadReasoningTask('chain_sum', { trainSize: 4, testSize: 2 }), place),
      "for AgentTrainer's built-in agents, environments, tools and rewards": (place) => {
        const envArgs = { tools: [finch.calculator], rewardFn: finch.gsm8kReward };
        const workflowArgs = { agentClass: finch.ToolAgent, envClass: finch.ToolEnv, envArgs };
        const options = { workflowClass: finch.SingleTurnWorkflow, workflowArgs, trainDataset: SUMS, valDataset: SUMS };
        return agentTrainer(options, place).train();
      },
    }),
  )('%s', async (_, train) => {
    expect(bitsOf(await train({ cluster }))).toEqual(bitsOf(await train({ workers: 0 })));
  });

  it("for AgentTrainer on a user's module, with the same log of trajectories", async () => {
    const options = { envClass: { module: join(root, 'hint.js'), exportName: 'HintEnv' }, envArgs: { dense: true } };
    const train = async (place) => {
      const log = join(scratch(), 'log.jsonl');
      const trainer = agentTrainer(options, place, { 'tracking.trajectories': log });
      expect(inspect(trainer, { depth: 9 })).not.toMatch(LEAK);
      return [bitsOf(await trainer.train()), readFileSync(log, 'utf8')];
    };
    const [bits, log] = await train({ cluster });
    expect(log.trim().split('\n')).toHaveLength(2 * 2 * (4 + 2));
    expect([bits, log]).toEqual(await train({ workers: 0 }));
  });
});

it('neither the bytes that a generation moves nor those that Redis holds grow with a buffer that has filled', async () => {
  const env = await makeEnv(join(root, 'envs.js'), { exportName: 'Wide', numEnvs: 4 });
  const pop = popOf(finch.DQN, env, { hp: { batchSize: 32, learnStep: 50 }, search: false });
  const [moved, held] = [[], []];
  const onGeneration = async () => {
    const stats = await redis.call('info', 'stats');
    moved.push([...stats.matchAll(/total_net_(?:in|out)put_bytes:(\d+)/g)].reduce((sum, [, n]) => sum + Number(n), 0));
    const [chunks] = await redis.call('keys', 'finch:run:*:chunks');
    held.push(await redis.call('memory', 'usage', chunks, 'samples', '0'));
  };
  // It is full after 20 generations of 40.
  const memory = new finch.PrioritizedReplayBuffer({ capacity: 20_000 });
  await finch.trainOffPolicy({
    env,
    pop,
    memory,
    maxSteps: 20_000,
    evoSteps: 500,
    verbose: false,
    cluster,
    onGeneration,
  });
  const movedAfter = (generation) => (moved[generation + 4] - moved[generation]) / 4;
  expect(movedAfter(1)).toBeGreaterThan(memory.bytes / 20);
  for (const generation of [15, 35]) expect(movedAfter(generation)).toBeLessThan(1.1 * movedAfter(1));
  expect(Math.max(...held.slice(30))).toBeLessThan(1.2 * Math.max(...held.slice(20, 25)));
});

it("an error in a user's code arrives with its stack", async () => {
  const env = await makeEnv(join(root, 'envs.js'), { exportName: 'Faulty', options: { at: 5 } });
  const error = await onPolicy(env, { cluster }).catch((error) => error);
  expect(error).toBeInstanceOf(finch.TrainingError);
  expect(error.stack).toMatch(/failed in training at step 4: the simulator broke\n\s+at Faulty.step/);
});

it('a worker runs a job again when its thread dies, and the coordinator hears of it', async () => {
  const warnings = captureWarnings({ except: /no effect/ });
  const envOf = (options) => makeEnv(join(root, 'envs.js'), { exportName: 'Faulty', options });
  const dying = await envOf({ at: 100, fault: 'exit', once: join(scratch(), 'died') });
  expect(bitsOf(await onPolicy(dying, { cluster }))).toEqual(bitsOf(await onPolicy(await envOf({}), { workers: 0 })));
  expect(warnings).toEqual([expect.stringMatching(/a worker died .*running its job again/)]);
});

describe('a worker refuses', () => {
  const REEXPORT = "export { default } from './envs.js';";

  it('a module that it lacks, or that differs', async () => {
    writeFileSync(join(root, 'new.js'), REEXPORT);
    const env = await makeEnv(join(root, 'new.js'));
    await expect(onPolicy(env, { cluster })).rejects.toThrow(/on the worker .*, there is no new.js under its root/);
    writeFileSync(join(copy, 'new.js'), `${REEXPORT}\n`);
    await expect(onPolicy(env, { cluster })).rejects.toThrow(/new.js differs from the coordinator's/);
  });

  it('code outside its root, however a job names it', async () => {
    const outside = join(scratch(), 'outside.mjs');
    const text = `import { writeFileSync } from 'node:fs'; writeFileSync(${JSON.stringify(`${outside}.ran`)}, '');`;
    writeFileSync(outside, text);
    symlinkSync(outside, join(copy, 'link.mjs'));
    const names = [
      [{ $finch: 'root', path: `../../..${outside}` }, /lies outside the worker's root/],
      [{ $finch: 'root', path: 'link.mjs' }, /lies outside the worker's root/],
      [{ $finch: 'package', path: 'src/storage/files.js' }, /not a module that a job may name/],
      [`file://${outside}`, /lies outside the worker's root/],
      [`data:text/javascript,${text}`, /is no file/],
      ['yaml', /is no file/],
    ];
    for (const [module, message] of names) {
      const settings = { ...cluster, wait: 5, patience: 5 };
      const setup = { members: 1, code: [{ algorithm: { module } }] };
      const executor = await ClusterExecutor.open({ settings, setup, members: 1, onProgress() {} });
      const { error } = await executor.run({ slot: 0, budget: 0, device: 'cpu' }).finally(() => executor.close());
      expect(error.message).toMatch(message);
    }
    expect(existsSync(`${outside}.ran`)).toBe(false);
  });

  it('a Python module that is neither under its root nor allowed', async () => {
    const module = "import gymnasium\ngymnasium.register('Mine-v0', 'gymnasium.envs.classic_control:CartPoleEnv')\n";
    writeBoth('mine.py', module);
    const train = async (id) => {
      // Only the recipe travels, and this machine's Python does not start in the project.
      const env = await makeEnv('gymnasium:CartPole-v1');
      env.recipe.source.options.id = id;
      return onPolicy(env, { cluster, maxSteps: 16 }).finally(() => env.close());
    };
    for (const id of ['mine:Mine-v0', 'bridge_envs:CartPole-v1']) expect((await train(id)).steps).toBe(32);
    await expect(train('colorsys:CartPole-v1')).rejects.toThrow(/"colorsys" lies outside .* --allow-python colorsys/);
  });

  it("a model that is not the coordinator's", async () => {
    const train = () => finetune(finch.finetuneLlmSft, finch.SFT, { env: responseGym(), cluster });
    const other = await finch.loadModel(writeTinyModel(tempFolder()));
    const pop = createPopulation(finch.SFT, { model: other, size: 1 });
    await expect(finch.finetuneLlmSft({ pop, env: responseGym(), cluster })).rejects.toThrow(/or set cluster.root/);

    // Under a new name, which the worker has not loaded before.
    const renamed = async (name, change) => {
      for (const folder of [root, copy]) cpSync(join(root, 'model'), join(folder, name), { recursive: true });
      change(join(copy, name));
      const pop = createPopulation(finch.SFT, { model: await finch.loadModel(join(root, name)), size: 1 });
      return finch.finetuneLlmSft({ pop, env: responseGym(), cluster, verbose: false });
    };
    await expect(renamed('a', (folder) => writeTinyModel(folder, { context: 400, seed: 9 }))).rejects.toThrow(
      /has other weights than the coordinator's/,
    );
    await expect(renamed('b', (folder) => appendFileSync(join(folder, 'chat_template.jinja'), 'x'))).rejects.toThrow(
      /has another tokenizer or config/,
    );
    expect((await train()).stopReason).toBe('maxSteps');
  });
});
