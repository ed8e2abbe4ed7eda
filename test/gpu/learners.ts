// Compares a device with the CPU engine, and prints a line of JSON for each case. It is a process of its own, since a
// device needs environment variables from the start. Usage: learners.ts DEVICE [PATTERN]
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as finch from 'finch-rl';
import { openDevice, openGpu } from '#src/engine/index.js';
import { Decoder } from '#src/llm/decoder.js';
import sines from '../modules/network.js';
import reinforce from '../modules/reinforce.js';
import { writeTinyModel } from '../support/tiny-model.js';

const { tf } = finch;
const [device, pattern = ''] = process.argv.slice(2);
const folder = mkdtempSync(join(tmpdir(), 'finch-'));
const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
const gap = (a, b) => (a.length === b.length ? largest(Array.from(a, (value, i) => value - b[i])) : Number.NaN);

const { instance, stream } = await openGpu(device);
/** Finch's own CUDA back end keeps each plan's constants and one workspace. */
const heldByDevice = () =>
  stream
    ? stream.pool.sizes.size - stream.plans.size - Math.sign(stream.workspace.bytes)
    : (instance.binding?.getNumOfTensors() ?? instance.numDataIds());
const liveTensors = () => tf.memory().numTensors + heldByDevice();
/** A model that is collected takes its tensors along, which would hide a leak. */
const models = [];

/** It closes over a tensor of the user's own backend. */
const half = tf.scalar(0.5);
const plain = sines({ width: 8 });
const scaledSines = { ...plain, forward: (...args) => tf.mul(plain.forward(...args), half) };

/** One update on the CPU and on the device. Adam's first moment is a tenth of the gradient. */
async function compare(agent, batch) {
  const [before, cpu, gpu] = [agent, agent.copy(agent.state), agent.copy(agent.state)];
  const expected = await cpu.learn(batch);
  const logged = await gpu.learn(batch, { device });
  const tensors = liveTensors();
  await agent.copy(gpu.state).learn(batch, { device });
  const flat = ({ state }, name) =>
    Object.values(state.networks ?? [state.adapter]).flatMap((network) => Array.from(network[name] ?? []));
  const names = Object.keys(expected);
  return {
    moved: gap(flat(gpu, 'weights'), flat(before, 'weights')),
    weights: Math.max(...['weights', 'target'].map((name) => gap(flat(gpu, name), flat(cpu, name)))),
    gradient: gap(flat(gpu, 'm'), flat(cpu, 'm')) / largest(flat(cpu, 'm')),
    logged: largest(names.map((name) => (logged[name] - expected[name]) / Math.max(1, Math.abs(expected[name])))),
    leaked: liveTensors() - tensors,
  };
}

const classic =
  (name, id, hp = {}, networks = { net: { hidden: [16, 16] } }) =>
  async () => {
    const algorithm = Reflect.get({ ...finch, Reinforce: reinforce() }, name);
    const env = await finch.makeEnv(id, { numEnvs: 4 });
    const onPolicy = algorithm.kind === 'on-policy';
    const settings = { batchSize: 32, ...(onPolicy && { updateEpochs: 1 }), ...hp };
    const [agent] = await finch.createPopulation(algorithm, { env, size: 1, seed: 1, hp: settings, ...networks });
    if (onPolicy) return compare(agent, await finch.collectRollouts(agent, env, 32));
    const memory = new finch.ReplayBuffer({ capacity: 256 });
    const [explorer] =
      algorithm.kind === 'offline'
        ? finch.createPopulation(id === 'CartPole-v1' ? finch.DQN : finch.TD3, { env, size: 1, seed: 2 })
        : [agent];
    while (memory.size < 128) memory.add(await finch.collectTransitions(explorer, env));
    return compare(agent, memory.sample(32, { nStep: agent.hp.nStep ?? 1 }));
  };

async function adapted(name, family, hp = {}) {
  const model = await finch.loadModel(writeTinyModel(mkdtempSync(join(folder, 'model-')), { family }));
  models.push(model);
  const lora = { rank: 2, targetModules: 'all-linear' };
  const [agent] = finch.createPopulation(Reflect.get(finch, name), { model, size: 1, seed: 1, hp, lora });
  const random = new finch.Random(1);
  const weights = agent.state.adapter.weights.map(() => 0.1 * random.normal());
  return agent.copy({ ...agent.state, adapter: { ...agent.state.adapter, weights } });
}

const PROMPTS = ['12', 'the long one'].flatMap((prompt) => Array(4).fill(prompt));
const SAMPLING = { temperature: 1, seed: 1, maxNewTokens: 6 };

const language = (name, family, hp) => async () => {
  const agent = await adapted(name, family, { lr: 1e-3, ...hp });
  const turns = await agent.complete(PROMPTS, SAMPLING);
  const rollouts = turns.map((turn, i) => ({ group: PROMPTS[i], turns: [{ ...turn, reward: i % 3 }] }));
  const pairs = [0, 2, 4].map((i) => ({ chosen: turns[i], rejected: turns[i + 1] }));
  return compare(agent, { DPO: pairs, SFT: turns }[name] ?? rollouts);
};

function sameCompletions(actual, expected) {
  const all = (completions, key) => completions.flatMap((completion) => completion[key]);
  return {
    tokens: gap(all(actual, 'completion'), all(expected, 'completion')),
    logProbs: gap(all(actual, 'logProbs'), all(expected, 'logProbs')),
  };
}

function mixed() {
  const observationSpace = new finch.Dict({
    image: new finch.Box({ low: 0, high: 255, shape: [2, 13, 9], dtype: 'uint8' }),
    choice: new finch.Discrete(3),
    vector: new finch.Box({ low: -1, high: 1, shape: [2] }),
  });
  const random = new finch.Random(1);
  const look = () => ({ observation: observationSpace.sample(random), info: { actionMask: [1, 1, 0, 1, 1] } });
  const step = ([reward]) => ({ ...look(), reward, terminated: false, truncated: false });
  return { observationSpace, actionSpace: new finch.MultiDiscrete([3, 2]), reset: look, step };
}

const QUIET = { verbose: false, seed: 1 };

async function population(algorithm, id, hp) {
  const env = await finch.makeEnv(id, { numEnvs: 4 });
  return {
    env,
    ...QUIET,
    pop: finch.createPopulation(algorithm, { env, size: 2, seed: 1, hp, net: { hidden: [16, 16] }, search: false }),
  };
}

/** Two members and two generations each. */
const RUNS = {
  // A generation has two rollouts, each with four updates.
  PPO: async (options) =>
    finch.trainOnPolicy({
      ...(await population(finch.PPO, 'CartPole-v1', { learnStep: 64, batchSize: 32, updateEpochs: 2 })),
      ...{ maxSteps: 256, evoSteps: 128, mutation: new finch.Mutations({ none: 0, architecture: 0 }), ...options },
    }),
  'PPO that shares': (options) => RUNS.PPO({ share: true, maxSteps: 128, evoSteps: 64, ...options }),
  'prioritised DQN': async (options) =>
    finch.trainOffPolicy({
      ...(await population(finch.DQN, 'CartPole-v1', { learnStep: 8, batchSize: 32 })),
      ...{ maxSteps: 128, evoSteps: 64, per: true, ...options },
    }),
  GRPO: async (options) => {
    const agent = await adapted('GRPO', 'llama', { groupSize: 4, maxNewTokens: 2 });
    const rows = ['12', '34', '56'].map((question) => ({ question, answer: '' }));
    const rewardFn = (completion) => completion.charCodeAt(0) % 3 || 0;
    const env = new finch.ReasoningGym({ trainDataset: rows.slice(1), testDataset: [rows[0]], batchSize: 2, rewardFn });
    return finch.finetuneLlmReasoning({ pop: [agent], env, maxSteps: 4, evoSteps: 2, ...QUIET, ...options });
  },
};

async function compareRuns(run) {
  const weights = ({ population }) =>
    population.flatMap(({ state }) =>
      Object.values(state.networks ?? [state.adapter]).flatMap(({ weights }) => [...weights]),
    );
  const expected = weights(await run({ workers: 0 }));
  const tensors = liveTensors();
  const inline = weights(await run({ device, workers: 0 }));
  const leaked = liveTensors() - tensors;
  return { inline: gap(inline, expected), threads: gap(weights(await run({ device, workers: 2 })), expected), leaked };
}

function spyOn(object, method) {
  const calls = [];
  const original = object[method];
  object[method] = (...args) => calls.push(args) && original.apply(object, args);
  return calls;
}

const CASES = {
  'update PPO': classic('PPO', 'CartPole-v1'),
  'update PPO, continuous': classic('PPO', 'Pendulum-v1', { targetKl: 1 }),
  'update PPO, LSTM': classic('PPO', 'Recall-v0', { recurrent: true, maxSeqLen: 4 }),
  'update PPO, custom network': classic('PPO', 'CartPole-v1', {}, { network: scaledSines }),
  'update PPO, Dict observations and MultiDiscrete actions': classic('PPO', mixed),
  ...Object.fromEntries(
    ['elu', 'silu', 'gelu', 'leakyRelu', 'sigmoid'].map((activation) => [
      `update DQN, ${activation}`,
      classic('DQN', 'CartPole-v1', { dueling: true }, { net: { hidden: [16, 16], activation, layerNorm: true } }),
    ]),
  ),
  "update a user's algorithm": classic('Reinforce', 'CartPole-v1'),
  'update DQN': classic('DQN', 'CartPole-v1'),
  'update DQN, CNN': classic('DQN', 'PixelCatch-v0'),
  'update RainbowDQN': classic('RainbowDQN', 'CartPole-v1'),
  'update DDPG': classic('DDPG', 'Pendulum-v1'),
  'update TD3': classic('TD3', 'Pendulum-v1', { policyFreq: 1 }),
  'update SAC': classic('SAC', 'Pendulum-v1'),
  'update CQN': classic('CQN', 'CartPole-v1'),
  'update TD3BC': classic('TD3BC', 'Pendulum-v1', { policyFreq: 1 }),
  'update MADDPG': classic('MADDPG', 'simple_speaker_listener'),
  'update MATD3': classic('MATD3', 'simple_speaker_listener', { policyFreq: 1 }),
  'update IPPO': classic('IPPO', 'simple_speaker_listener'),
  'update GRPO': language('GRPO', 'llama', { beta: 0.1 }),
  'update LLMPPO': language('LLMPPO', 'qwen3', {}),
  'update LLMREINFORCE': language('LLMREINFORCE', 'qwen2', {}),
  'update DPO': language('DPO', 'gpt2', {}),
  'update SFT': language('SFT', 'llama', {}),

  async generation() {
    const agent = await adapted('GRPO', 'llama');
    const actual = await agent.complete(PROMPTS, { ...SAMPLING, device });
    const tensors = liveTensors();
    const again = await agent.complete(PROMPTS, { ...SAMPLING, device });
    const expected = await agent.complete(PROMPTS, SAMPLING);
    return { ...sameCompletions([...actual, ...again], [...expected, ...expected]), leaked: liveTensors() - tensors };
  },

  async 'generation with top-k, top-p and a least length'() {
    const agent = await adapted('GRPO', 'qwen2');
    const settings = { ...SAMPLING, topK: 20, topP: 0.8, minNewTokens: 4 };
    return sameCompletions(
      await agent.complete(PROMPTS, { ...settings, device }),
      await agent.complete(PROMPTS, settings),
    );
  },

  async 'generation with a cache that grows and overflows'() {
    const agent = await adapted('GRPO', 'llama');
    const settings = { maxNewTokens: 3, minNewTokens: 3, temperature: 0, topK: 0, topP: 1, stop: [], seed: '' };
    const generate = (name) =>
      agent.model.runtime.on(name, async (runtime) => {
        const decoder = new Decoder(runtime, 400);
        const prompt = (first) => [first, ...Array.from({ length: 49 }, (_, i) => 6 + ((i * 7) % 40))];
        const batch = (firsts) =>
          Promise.all(firsts.map((first) => decoder.generate({ prompt: prompt(first), ...settings })));
        return [...(await batch([6, 7])), ...(await batch([8, 9]))];
      });
    return sameCompletions(await generate(device), await generate('cpu'));
  },

  ...Object.fromEntries(Object.entries(RUNS).map(([name, run]) => [`training ${name}`, () => compareRuns(run)])),

  /** An LSTM's state goes to the device and comes back in every step. */
  async 'acting on many rows'() {
    const env = await finch.makeEnv('Recall-v0', { numEnvs: 384 });
    const members = { env, size: 1, seed: 1, hp: { recurrent: true }, net: { hidden: [256, 256], lstm: 32 } };
    const [cpu, gpu] = [0, 1].map(() => finch.createPopulation(finch.PPO, members)[0]);
    const collect = async (agent) => {
      await env.reset({ seed: 1 });
      return Object.values((await finch.collectRollouts(agent, env, 768)).outputs).flatMap((column) => [...column]);
    };
    const [actual, expected] = [await gpu.learner.onDevice(device, () => collect(gpu)), await collect(cpu)];
    return { outputs: gap(actual, expected), moved: gap(actual, expected) };
  },

  async transfers() {
    const spied = stream
      ? [
          [stream, 'synchronize'],
          [stream, 'send'],
          [stream.driver, 'replay'],
        ]
      : [
          [instance, 'read'],
          [instance, 'write'],
        ];
    const [reads, writes, replays] = spied.map(([object, method]) => spyOn(object, method));
    const { elite } = await RUNS.PPO({ device, workers: 0 });
    const { weights } = elite.state.networks.actor;
    const uploads = writes.filter(([values]) => values?.length === weights.length).length;
    return { reads: reads.length, uploads, replays: replays?.length };
  },

  async 'pooled memory'() {
    const own = await openDevice(device);
    const pooled = [];
    for (let rows = 1000; device === 'webgpu' && rows < 1012; rows++) {
      const build = (operands) => ({
        sum: tf.sum(tf.mul(operands.input('a', [rows, 1]), operands.input('b', [1, 2500]))),
      });
      own.bind(own.compile(build), build, { a: new Float32Array(rows), b: new Float32Array(2500) }, false).run();
      await own.sync();
      pooled.push([...instance.bufferManager.freeBuffers.values()].flat().reduce((total, { size }) => total + size, 0));
    }
    return { most: Math.max(0, ...pooled) };
  },

  async 'own tensors'() {
    return { backend: tf.getBackend(), half: tf.add(half, half).dataSync()[0] };
  },

  async 'too much memory'() {
    const memory = await openDevice(device);
    const build = (operands) => ({
      sum: tf.sum(tf.mul(operands.input('a', [2 ** 15, 1]), operands.input('b', [1, 2 ** 15]))),
    });
    const ones = () => new Float32Array(2 ** 15).fill(1);
    if (device === 'webgpu') memory.bind(memory.compile(build), build, { a: ones(), b: ones() }).run();
    return { failure: await memory.sync()?.catch((error) => error.message) };
  },
};

try {
  for (const [name, check] of Object.entries(CASES)) {
    if (!name.match(pattern)) continue;
    const started = performance.now();
    const result = await check().catch((error) => ({ error: error.stack }));
    console.log(JSON.stringify({ name, ...result, seconds: Math.round((performance.now() - started) / 100) / 10 }));
  }
} finally {
  rmSync(folder, { recursive: true, force: true });
}
