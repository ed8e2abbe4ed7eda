import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import {
  createPopulation,
  DPO,
  finetuneLlmSft,
  GRPO,
  LLMPPO,
  LLMREINFORCE,
  loadAgent,
  loadModel,
  Random,
  SFT,
} from 'finch-rl';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { gradientOf } from '#src/llm/gradient.js';
import { loraOffsets } from '#src/llm/lora.js';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { scratch } from '../support/helpers.js';
import { responseGym } from '../support/llm.js';
import { writeJson, writeTinyModel } from '../support/tiny-model.js';

const SMOL = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const DISTIL = 'distilbert/distilgpt2';

const SIZES = { hidden_size: 48, num_hidden_layers: 2, num_attention_heads: 4, max_position_embeddings: 512 };
const GROUPED = { ...SIZES, intermediate_size: 72, num_key_value_heads: 2 };
/** With an original context of 64, some of a head's frequencies are kept, some blended and some divided. */
const LLAMA3 = { rope_type: 'llama3', rope_theta: 500, factor: 8, low_freq_factor: 1, high_freq_factor: 4 };
/** Shorter than most sequences here, so that every test goes past it. */
const WINDOW = { sliding_window: 7 };
const GEMMA = { ...GROUPED, ...WINDOW, num_hidden_layers: 3, head_dim: 16, query_pre_attn_scalar: 12 };
const VISION = { ...SIZES, num_hidden_layers: 1, intermediate_size: 8, image_size: 8, patch_size: 4 };
const LONGROPE = { short_factor: [1, 1.1, 1.5, 2, 2.5, 3], long_factor: [1, 2, 4, 8, 16, 32] };
/**
 * Random models, which transformers makes and saves. `older` is then laid over config.json, to give it the keys that
 * published models have.
 */
const TINY = {
  llama: {
    dtype: 'float32',
    shard: '40KB',
    config: {
      ...GROUPED,
      attention_bias: true,
      mlp_bias: true,
      rope_parameters: { ...LLAMA3, original_max_position_embeddings: 64 },
    },
  },
  qwen2: { dtype: 'bfloat16', config: { ...GROUPED, num_key_value_heads: 1, tie_word_embeddings: true } },
  qwen3: { dtype: 'float16', shard: '40KB', config: { ...GROUPED, head_dim: 20 } },
  gpt2: { dtype: 'float32', config: { ...SIZES, n_inner: 100, tie_word_embeddings: false } },
  'sliding qwen3': {
    dtype: 'float32',
    config: { ...GROUPED, ...WINDOW, model_type: 'qwen3', head_dim: 8, use_sliding_window: true, max_window_layers: 1 },
    older: { layer_types: undefined },
  },
  // The window is longer than one of the attention kernel's blocks.
  mistral: { dtype: 'bfloat16', config: { ...GROUPED, head_dim: 16, sliding_window: 150 } },
  smollm3: {
    dtype: 'float32',
    config: { ...GROUPED, ...WINDOW, num_hidden_layers: 3, no_rope_layer_interval: 2, use_sliding_window: true },
    older: { layer_types: undefined, no_rope_layers: undefined, rope_parameters: undefined },
  },
  phi3: {
    dtype: 'bfloat16',
    config: { ...GROUPED, ...WINDOW, hidden_size: 64, max_position_embeddings: 4096 },
    older: {
      rope_parameters: undefined,
      rope_scaling: { type: 'longrope', ...LONGROPE },
      partial_rotary_factor: 0.75,
      original_max_position_embeddings: 512,
    },
  },
  gemma3_text: {
    dtype: 'bfloat16',
    config: GEMMA,
    older: {
      layer_types: undefined,
      rope_parameters: undefined,
      sliding_window_pattern: 2,
      rope_local_base_freq: 100,
      rope_scaling: { rope_type: 'linear', factor: 8 },
    },
  },
  gemma3: {
    dtype: 'float32',
    config: {
      text_config: {
        ...GEMMA,
        layer_types: ['full_attention', 'sliding_attention', 'sliding_attention'],
        rope_parameters: {
          full_attention: { rope_type: 'linear', factor: 4, rope_theta: 5000 },
          sliding_attention: { rope_type: 'default', rope_theta: 50 },
        },
      },
      vision_config: VISION,
      mm_tokens_per_image: 4,
    },
  },
};

let python: ChildProcess;
let answers: AsyncIterator<string>;
let root: string;
const models = new Map();

async function ask(name, request) {
  python.stdin.write(`${JSON.stringify([name, request])}\n`);
  const { value = '{ "error": "Python has ended" }' } = await answers.next();
  const floats = (text) => new Float32Array(new Uint8Array(Buffer.from(text, 'base64')).buffer);
  const { result, error } = JSON.parse(value, (_, item) => (item?.float32 ? floats(item.float32) : item));
  if (error) throw new Error(error);
  return result;
}

/** The model, and its folder for Python. */
async function open(name) {
  if (!models.has(name)) models.set(name, await loadModel(name in TINY ? join(root, name) : name));
  return { model: models.get(name), source: models.get(name).runtime.model.folder };
}

beforeAll(async () => {
  const script = fileURLToPath(new URL('python/llm_reference.py', import.meta.url));
  python = spawn(pythonEnv('test'), [script], { stdio: ['pipe', 'pipe', 'inherit'] });
  answers = createInterface(python.stdout)[Symbol.asyncIterator]();
  root = mkdtempSync(join(tmpdir(), 'finch-'));
  const tokenizer = writeTinyModel(join(root, 'tokenizer'));
  for (const [family, { config, older, ...options }] of Object.entries(TINY)) {
    const folder = join(root, family);
    await ask('make_model', { folder, tokenizer, config: { model_type: family, ...config }, ...options });
    expect(existsSync(join(folder, 'model.safetensors.index.json'))).toBe('shard' in options);
    writeJson(folder, 'config.json', { ...JSON.parse(readFileSync(join(folder, 'config.json'))), ...older });
  }
});

afterAll(() => {
  python?.kill();
  if (root) rmSync(root, { recursive: true, force: true });
});

const list = (length, make) => Array.from({ length }, (_, i) => make(i));
const story = (sentences) => list(sentences, (i) => `on day ${i}, the finch ate ${(i * 7) % 11} seeds.`).join(' ');
const tokensOf = (model, length) => model.tokenizer.encode(story(60)).slice(0, length);

/** The largest difference between our rows of logits and PyTorch's. */
function gap(rows, expected) {
  const width = rows[0].length;
  expect(expected.length).toBe(rows.length * width);
  let most = 0;
  for (const [i, row] of rows.entries())
    for (let j = 0; j < width; j++) most = Math.max(most, Math.abs(row[j] - expected[i * width + j]));
  return most;
}

/** An agent whose B factors and value head are not zero, as they would be in a new one. */
function trainedAgent(algorithm, model, hp = {}, lora = { rank: 3, alpha: 5, targetModules: 'all-linear' }) {
  const [agent] = createPopulation(algorithm, { model, size: 1, seed: 1, hp, lora });
  const random = new Random(2);
  const spread = 1.5 / model.runtime.model.config.width ** 0.75;
  const weights = agent.state.adapter.weights.map((value) => value || spread * random.normal());
  return agent.copy({ ...agent.state, adapter: { ...agent.state.adapter, weights } });
}

describe.each([...Object.keys(TINY), SMOL, DISTIL])('%s', (name) => {
  it('gives the logits of transformers', async () => {
    const { model, source } = await open(name);
    const ids = tokensOf(model, 310);
    const [expected, actual] = await Promise.all([ask('logits', { source, ids }), model.logits(ids)]);
    expect(actual).toHaveLength(310);
    expect(gap(actual, expected)).toBeLessThan(1e-3);
  });

  it('gives the greedy text of transformers, in a batch', async () => {
    const { model, source } = await open(name);
    // On the tiny models the last prompt takes two of the decoder's steps.
    const prompts = ['what is 3 + 4?', 'the capital of france is', story(name in TINY ? 11 : 3)];
    const options = { maxNewTokens: 20, template: model.tokenizer.hasChatTemplate };
    const [expected, texts] = await Promise.all([
      ask('generate', { source, prompts, length: 20 }),
      model.generate(prompts, options),
    ]);
    expect(texts).toEqual(expected.texts);
    expect(new Set(texts).size).toBe(prompts.length);
    // The likeliest token often survives a mistake in the cache, and its probability does not.
    for (const [i, { logProbs }] of (await model.complete(prompts, options)).entries())
      expect(gap([logProbs], expected.logProbs[i].subarray(0, logProbs.length))).toBeLessThan(1e-3);
  });

  // A value head belongs in neither folder.
  it('saves an adapter for PEFT, and a merged model for transformers', async () => {
    const { model, source } = await open(name);
    const agent = trainedAgent(name === SMOL ? GRPO : LLMPPO, model);
    const [adapter, merged, ids] = [scratch(), scratch(), tokensOf(model, 24)];
    await agent.save(adapter);
    await agent.merge(merged);
    const actual = await agent.logits(ids);
    const expected = await ask('logits', { source, adapter, ids });
    expect(gap(actual, expected)).toBeLessThan(1e-3);
    expect(gap(actual, await ask('logits', { source: merged, ids }))).toBeLessThan(1e-3);
    expect(gap(await model.logits(ids), expected)).toBeGreaterThan(0.1);
  });
});

it.each(['phi3', 'gemma3', 'gpt2'])('merges %s in bfloat16, rounded as PyTorch rounds', async (name) => {
  const agent = trainedAgent(GRPO, (await open(name)).model);
  const [source, rounded] = [scratch(), scratch()];
  await agent.merge(source);
  await agent.merge(rounded, { dtype: 'bfloat16' });
  expect(await ask('is_rounded', { source, rounded })).toBe(true);
});

it.each([
  [SMOL, { r: 4, lora_alpha: 32 }],
  [DISTIL, { r: 2, lora_alpha: 8, target_modules: 'all-linear', fan_in_fan_out: true }],
  ['qwen2', { r: 5, lora_alpha: 16, target_modules: 'all-linear', use_rslora: true, lora_dropout: 0.1 }],
  ['qwen3', { r: 1, lora_alpha: 16, target_modules: ['k_proj', 'down_proj'], layers_to_transform: [1] }],
  ['phi3', { r: 4, lora_alpha: 32, target_modules: ['qkv_proj', 'gate_up_proj'] }],
  ['gemma3', { r: 4, lora_alpha: 32, target_modules: ['q_proj', 'v_proj'] }],
])('loads an adapter that PEFT made for %s with %j', async (name, config) => {
  const { model, source } = await open(name);
  const [folder, ids] = [scratch(), tokensOf(model, 24)];
  const expected = await ask('make_adapter', { source, folder, config, ids });
  const agent = await loadAgent(folder, name in TINY ? {} : { model });
  expect(gap(await agent.logits(ids), expected)).toBeLessThan(1e-3);
  expect(gap(await model.logits(ids), expected)).toBeGreaterThan(0.1);
});

/**
 * Samples a batch for the agent's algorithm. The last group's rewards are all 0, and each group has one answer twice.
 * `old` says what becomes of the sampled log-probabilities: 'drifted', 'sampled' or 'omitted'. With `rewrite`, some
 * turns drop the start of their history.
 */
async function sampleBatch(agent, seed, { groups = 3, size = 4, turns = 1, rewrite = false, old = 'drifted' } = {}) {
  const random = new Random(seed);
  const words = (most) => agent.model.tokenizer.encode(story(3)).slice(0, 4 + random.integer(most));
  const { temperature = 1 } = agent.state.hp;
  const settings = { minNewTokens: 0, temperature, topK: 0, topP: 1, stop: [] };
  const sample = async (prompt) => {
    const request = { ...settings, prompt, maxNewTokens: 1 + random.integer(12), seed: `${random.uniform(0, 1)}` };
    const { completion, logProbs } = await agent.learner.generate(request);
    return { prompt, completion, logProbs };
  };
  const prompts = list(groups, () => words(20));
  if (agent.algorithm === SFT) return Promise.all([...prompts, ...prompts].map(sample));
  if (agent.algorithm === DPO) {
    const pair = async (prompt) => ({ chosen: await sample(prompt), rejected: await sample(prompt) });
    return Promise.all([...prompts, ...prompts].map(pair));
  }

  const histories = [];
  for (let i = 0; i < groups * (size - 1); i++) {
    const history = [await sample(prompts[i % groups])];
    for (let more = random.integer(turns); more > 0; more--) {
      const { prompt, completion } = history.at(-1);
      history.push(await sample([...prompt.slice(rewrite ? random.integer(2) : 0), ...completion, ...words(4)]));
    }
    histories.push(history);
  }
  return [...histories, ...histories.slice(0, groups)].map((history, i) => {
    // A drift that the tokens share takes GSPO's ratio out of its bounds too.
    const shared = 0.3 * random.normal();
    const drifted = (value) => value + shared + 0.2 * random.normal();
    const group = i % groups;
    const rewarded = ({ logProbs, ...turn }) => ({
      ...turn,
      logProbs: { drifted: logProbs.map(drifted), sampled: logProbs }[old],
      reward: group === groups - 1 ? 0 : random.uniform(-1, 2),
    });
    return { group, turns: history.map(rewarded) };
  });
}

async function askToLearn(agent, source, batches) {
  const { hp, lora, adapter: state } = agent.state;
  const adapter = scratch();
  await agent.save(adapter);
  const head = [...state.weights.subarray(loraOffsets(agent.model.runtime.model, lora).size)];
  return ask('learn', { source, adapter, head, algorithm: agent.algorithm.name, hp, batches });
}

/** Compares flat parameters with PyTorch's tensors. Each may differ by `tolerance` of its own norm. */
function expectTensors(label, agent, flat, expected, tolerance) {
  const { size, factors } = loraOffsets(agent.model.runtime.model, agent.state.lora);
  const starts = [...factors].flatMap(([module, { a, b }]) => [
    [`${module}.lora_A`, a],
    [`${module}.lora_B`, b],
  ]);
  if (flat.length > size) starts.push(['value.weight', size], ['value.bias', flat.length - 1]);
  expect(starts.map(([name]) => name).sort()).toEqual(Object.keys(expected).sort());
  const norm = (values) => Math.sqrt(values.reduce((total, value) => total + value * value, 0));
  for (const [name, start] of starts) {
    const errors = expected[name].map((value, i) => flat[start + i] - value);
    expect(norm(errors) / norm(expected[name]), `${label} of ${name}`).toBeLessThan(tolerance);
  }
}

function expectMetrics(actual, expected, tolerance) {
  for (const [name, value] of Object.entries(actual))
    expect([value], name).toBeAllClose([expected[name]], { absolute: tolerance, relative: tolerance });
}

describe("past LongRoPE's original context", () => {
  const ORIGINAL = TINY.phi3.older.original_max_position_embeddings;

  it('gives the logits of transformers on either side, and generates across it', async () => {
    const { model, source } = await open('phi3');
    for (const ids of [ORIGINAL, ORIGINAL + 1].map((length) => tokensOf(model, length)))
      expect(gap(await model.logits(ids), await ask('logits', { source, ids }))).toBeLessThan(1e-3);

    // The rows begin alike. One stays short, one becomes long, and one is long from the start.
    const prompts = [30, ORIGINAL - 2, ORIGINAL + 9].map((length) => model.tokenizer.decode(tokensOf(model, length)));
    const turns = await model.complete(prompts, { template: false, minNewTokens: 5, maxNewTokens: 5 });
    for (const { prompt, completion, logProbs } of turns) {
      for (const [i, token] of completion.entries()) {
        const ids = [...prompt, ...completion.slice(0, i)];
        const all = await ask('logits', { source, ids });
        const last = all.subarray(-all.length / ids.length);
        const total = last.reduce((sum, logit) => sum + Math.exp(logit), 0);
        expect(logProbs[i]).toBeCloseTo(last[token] - Math.log(total), 3);
      }
    }
  });

  it("has PyTorch's loss and gradients for a short and a long sequence in one micro-batch", async () => {
    const { model, source } = await open('phi3');
    const agent = trainedAgent(DPO, model, { microBatchTokens: 2048 });
    const [prompt, ids] = [tokensOf(model, ORIGINAL - 5), tokensOf(model, 12)];
    const batch = [{ chosen: { prompt, completion: ids }, rejected: { prompt, completion: ids.slice(7) } }];
    const expected = await askToLearn(agent, source, [batch]);
    const { examples } = await agent.learner.examples(batch);
    const { adapter } = agent.learner;
    const { gradient, metrics } = await gradientOf(model.runtime, DPO.definition, agent.state.hp, adapter, examples);
    expectMetrics(metrics, expected.steps[0], 2e-5);
    expectTensors('gradient', agent, gradient, expected.gradient, 1e-4);
  });
});

const ALGORITHMS = { GRPO, LLMREINFORCE, LLMPPO, DPO, SFT };
const BY_TURN = { credit: 'turn', gamma: 0.8 };

it.each([
  ['GRPO', 'llama', {}, {}],
  ['GRPO', 'qwen2', { temperature: 0.7, beta: 0.3 }, { old: 'sampled' }],
  ['GRPO', 'qwen3', { temperature: 1.4, scaleRewards: false }, { old: 'omitted' }],
  ['GRPO', 'gpt2', { average: 'sequence', beta: 0.2, clipCoef: 0.1, clipHigher: 0.25 }, {}],
  ['GRPO', 'llama', { objective: 'gspo', average: 'sequence' }, {}],
  ['GRPO', 'qwen2', { objective: 'gspo', beta: 0.1, gamma: 0.8 }, { turns: 3 }],
  ['GRPO', 'qwen3', { objective: 'cispo', clipHigher: 0.1, beta: 0.1 }, {}],
  ['GRPO', 'gpt2', { objective: 'cispo', average: 'sequence', scaleRewards: false }, { turns: 3 }],
  ['GRPO', 'llama', { ...BY_TURN, beta: 0.1 }, { turns: 3, rewrite: true }],
  ['GRPO', 'qwen3', { beta: 0.1, microBatchTokens: 4096 }, { size: 30 }],
  ['GRPO', SMOL, { temperature: 0.8, beta: 0.1 }, { groups: 2, size: 3 }],
  ['LLMREINFORCE', 'qwen2', { gamma: 0.9 }, { turns: 3, old: 'omitted' }],
  ['LLMREINFORCE', 'gpt2', { ...BY_TURN, beta: 0.2, temperature: 0.6 }, { turns: 3, rewrite: true }],
  ['LLMPPO', 'llama', {}, { old: 'omitted' }],
  ['LLMPPO', 'qwen3', { ...BY_TURN, gaeLambda: 0.9, beta: 0.2, temperature: 0.7 }, { turns: 3, rewrite: true }],
  ['LLMPPO', 'gpt2', { gamma: 0.8, gaeLambda: 0.7, beta: 0.1, normalizeAdvantages: false, vfCoef: 0.2 }, { turns: 3 }],
  ['DPO', 'llama', {}, {}],
  ['DPO', 'qwen2', { beta: 0.5, nllCoef: 0.3 }, {}],
  ['DPO', 'gpt2', { nllCoef: 1, microBatchTokens: 1 }, {}],
  ['SFT', 'qwen3', {}, {}],
  ['SFT', 'gpt2', { microBatchTokens: 1 }, {}],
  ['GRPO', 'gemma3_text', { beta: 0.1 }, { turns: 3, old: 'sampled' }],
  ['GRPO', 'phi3', { beta: 0.1 }, { turns: 3, old: 'sampled' }],
  ['DPO', 'smollm3', {}, {}],
  ['SFT', 'mistral', {}, {}],
  ['SFT', 'sliding qwen3', {}, {}],
])("%s has PyTorch's loss and gradients on %s with %j and %j", async (algorithm, name, changes, shape) => {
  const { model, source } = await open(name);
  const agent = trainedAgent(ALGORITHMS[algorithm], model, { microBatchTokens: 32, ...changes });
  const { hp } = agent.state;
  const batch = await sampleBatch(agent, 3, shape);
  // PyTorch computes the old log-probabilities itself, so those of the sampler are checked too.
  const forPython = shape.old === 'sampled' ? await sampleBatch(agent, 3, { ...shape, old: 'omitted' }) : batch;
  const expected = await askToLearn(agent, source, [forPython]);
  const { examples, metrics: counts } = await agent.learner.examples(batch);
  const { gradient, metrics } = await gradientOf(
    model.runtime,
    agent.algorithm.definition,
    hp,
    agent.learner.adapter,
    examples,
  );

  const [logged] = expected.steps;
  if ('clipCoef' in hp) {
    expect(logged.clipFraction > 0.1).toBe(!shape.old);
    expect(counts.segments > 1).toBe(!!shape.rewrite);
    expect(counts.flatGroups).toBeGreaterThan(0);
  }
  // Rollouts with no gradient are not computed, so their clipped tokens go uncounted.
  if (algorithm === 'GRPO' && hp.beta === 0) delete metrics.clipFraction;
  expectMetrics(metrics, logged, 2e-5);
  // Rounding adds up over a real model's layers and vocabulary.
  expectTensors('gradient', agent, gradient, expected.gradient, name in TINY ? 1e-4 : 5e-3);
});

it.each([
  ['GRPO', 'qwen3', { beta: 0.1, temperature: 0.8 }],
  ['LLMREINFORCE', 'llama', BY_TURN],
  ['LLMPPO', 'qwen2', { ...BY_TURN, beta: 0.1, gaeLambda: 0.9 }],
  ['DPO', 'gpt2', { nllCoef: 0.2 }],
  ['SFT', 'llama', { maxGradNorm: 100 }],
  ['SFT', 'gpt2', { maxGradNorm: 100, weightDecay: 2, warmupSteps: 2 }],
  ['DPO', 'llama', { referencePolicy: 'initial', beta: 0.5, lrSchedulerType: 'linear', decaySteps: 4 }],
  ['GRPO', 'qwen2', { referencePolicy: 'initial', beta: 2, weightDecay: 1, lrSchedulerType: 'cosine', decaySteps: 3 }],
  ['LLMPPO', 'qwen3', { referencePolicy: 'initial', beta: 0.5, weightDecay: 1 }],
])("%s learns as PyTorch's AdamW does on %s with %j", async (algorithm, name, changes) => {
  const { model, source } = await open(name);
  const hp = { lr: 3e-3, maxGradNorm: 0.1, updateEpochs: 2, microBatchTokens: 64, ...changes };
  const from = trainedAgent(ALGORITHMS[algorithm], model, hp, { rank: 4 });
  const [agent] = hp.referencePolicy ? createPopulation(from.algorithm, { model, from, hp, size: 1, seed: 1 }) : [from];
  const batches = await Promise.all(list(3, (seed) => sampleBatch(agent, seed, { turns: 2, old: 'omitted' })));
  const expected = await askToLearn(agent, source, batches);
  const start = agent.state.adapter.weights;

  for (const [i, batch] of batches.entries()) {
    const { flatGroups, segments, learningRate, ...metrics } = await agent.learn(batch);
    const [first, second] = expected.steps.slice(2 * i);
    const means = Object.keys(first).map((key) => [key, (first[key] + second[key]) / 2]);
    expectMetrics(metrics, Object.fromEntries(means), 1e-4);
    expect(metrics.gradNorm > hp.maxGradNorm).toBe(algorithm !== 'SFT');
  }
  // Adam's steps hardly depend on the gradient's scale, so it is the moments that show the clipping.
  const { weights, m, v } = agent.state.adapter;
  const change = weights.map((value, i) => value - start[i]);
  for (const [label, flat] of Object.entries({ change, m, v }))
    expectTensors(label, agent, flat, expected[label], 1e-3);
});

it.each([
  { warmupSteps: 3 },
  { warmupSteps: 0.25 },
  { lrSchedulerType: 'linear' },
  { lrSchedulerType: 'linear', warmupSteps: 2, minLrRatio: 0.2 },
  { lrSchedulerType: 'cosine', warmupSteps: 0.11 },
  { lrSchedulerType: 'cosine', warmupSteps: 4, minLrRatio: 0.1 },
])("a run has transformers' learning rates with %j", async (hp) => {
  const pop = createPopulation(SFT, { model: (await open('llama')).model, size: 1, seed: 1, hp });
  const rates = [];
  const onGeneration = ({ members }) => void rates.push(members[0].metrics.learningRate);
  await finetuneLlmSft({
    pop,
    env: responseGym(),
    maxSteps: 10,
    evoSteps: 1,
    onGeneration,
    workers: 0,
    verbose: false,
  });
  const expected = await ask('learning_rates', { hp: { ...pop[0].hp, decaySteps: 10 } });
  expect(rates).toBeAllClose(expected, { absolute: 1e-18, relative: 1e-12 });
});
