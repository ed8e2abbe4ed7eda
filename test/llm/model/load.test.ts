import { appendFileSync, readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { parseModelSpec } from '#src/llm/model/config.js';
import { loadModelData } from '#src/node/llm/load-model.js';
import { encodeHeader } from '#src/storage/safetensors.js';
import { listTensors, readFloats } from '#src/storage/tensor-file.js';
import { captureWarnings, scratch } from '../../support/helpers.js';
import { TINY_END, writeJson, writeTinyModel } from '../../support/tiny-model.js';
import { largestGap, storedValues } from './support.js';

const load = (options) => loadModelData(writeTinyModel(scratch(), { layers: 1, ...options }));
const rename = (change) => (tensors) => {
  const entries = [...tensors];
  tensors.clear();
  for (const [name, tensor] of entries) tensors.set(change(name), tensor);
};

it.each([
  ['llama', 'F32', 1, 0, { attention_bias: true, mlp_bias: true }],
  ['qwen2', 'F16', 2, 2e-3, {}],
  ['qwen3', 'BF16', 3, 3e-2, {}],
  ['phi3', 'F32', 1, 0, {}],
  ['gemma3_text', 'F32', 2, 0, {}],
  ['gpt2', 'F32', 1, 0, { n_inner: 40 }],
  ['gpt2', 'BF16', 2, 3e-2, {}],
])('reads every value of %s in %s from %i files', async (family, dtype, shards, tolerance, config) => {
  let tensors = new Map();
  const model = await load({ family, dtype, shards, config, edit: (made) => (tensors = made) });
  for (const [name, { values }] of tensors)
    expect(largestGap(storedValues(model, name), values), name).toBeLessThanOrEqual(tolerance);
  const arrays = [...new Set(Object.values(model.matrices).map(({ data }) => data)), ...Object.values(model.vectors)];
  expect(arrays.map(({ buffer }) => buffer instanceof SharedArrayBuffer)).toEqual(Array(tensors.size).fill(true));
  expect(model.matrices.lm_head.precision).toBe(dtype === 'BF16' ? 'bfloat16' : 'float32');
  expect(model.config).toMatchObject({ family, layers: 1, width: 32, heads: 4, context: 256, endTokens: [TINY_END] });
});

it('reads a matrix of several pieces', async () => {
  const values = Float32Array.from({ length: 33_000 * 32 }, (_, i) => i);
  const edit = (tensors) => tensors.set('model.embed_tokens.weight', { shape: [33_000, 32], values });
  const model = await load({ tied: true, config: { vocab_size: 33_000 }, edit });
  expect(largestGap(storedValues(model, 'lm_head.weight'), values)).toBe(0);
});

it('reads a tensor that lies past 4 GB', async () => {
  const path = join(scratch(), 'sparse.safetensors');
  const header = encodeHeader(
    [2 ** 30, 2].map((size, i) => ({ name: `${i}`, dtype: 'F32', shape: [size] })),
    {},
  );
  writeFileSync(path, header);
  truncateSync(path, header.length + 2 ** 32);
  appendFileSync(path, Float32Array.of(3, 4));
  expect([...(await readFloats((await listTensors(path))[1]))]).toEqual([3, 4]);
});

it('gives the same weights one fingerprint, however they are stored', async () => {
  const warnings = captureWarnings();
  const fingerprint = async (options) => (await load({ tied: true, ...options })).fingerprint;
  const [embedding, buffer] = ['model.embed_tokens.weight', { shape: [1], values: Uint8Array.of(1), dtype: 'BOOL' }];
  const plain = await fingerprint({});
  for (const edit of [
    rename((name) => name.replace('model.', '')),
    rename((name) => name.replace(embedding, 'lm_head.weight')),
    (tensors) => tensors.set('lm_head.weight', tensors.get(embedding)),
    (tensors) => tensors.set('model.layers.0.self_attn.rotary_emb.inv_freq', buffer),
  ]) {
    const model = await load({ tied: true, shards: 2, edit });
    expect(model.fingerprint).toBe(plain);
    expect(model.matrices.lm_head).toBe(model.matrices['model.embed_tokens']);
  }
  const bare = (tensors) => rename((name) => name.replace('transformer.', ''))(tensors.set('h.0.attn.bias', buffer));
  expect(await fingerprint({ family: 'gpt2', edit: bare })).toBe(await fingerprint({ family: 'gpt2' }));
  expect(await fingerprint({ seed: 2 })).not.toBe(plain);
  expect(await fingerprint({ edit: (all) => all.get('model.layers.0.mlp.up_proj.weight').values[0]++ })).not.toBe(
    plain,
  );
  expect(warnings).toEqual([]);
});

it('keeps a head that differs from the embedding, and warns of tensors that it leaves out', async () => {
  const warnings = captureWarnings();
  const edit = (tensors) => {
    tensors.set('lm_head.weight', { shape: [64, 32], values: new Float32Array(64 * 32) });
    tensors.set('v_head.weight', tensors.get('model.norm.weight'));
  };
  const { matrices } = await load({ tied: true, edit });
  expect(matrices.lm_head).not.toBe(matrices['model.embed_tokens']);
  expect(warnings).toEqual([expect.stringContaining('ignoring the tensor "v_head.weight"')]);
});

const LLAMA3 = { rope_type: 'llama3', factor: 8, low_freq_factor: 1, high_freq_factor: 4 };

it.each([
  [{ rope_theta: 16 }, [1, 0.5, 0.25, 0.125]],
  [{ rope_theta: undefined, rope_parameters: { rope_type: 'default', rope_theta: 16 } }, [1, 0.5, 0.25, 0.125]],
  [{ rope_theta: 16, rope_scaling: { type: 'linear', factor: 2 } }, [0.5, 0.25, 0.125, 0.0625]],
  [{ rope_scaling: { ...LLAMA3, original_max_position_embeddings: 128 } }, [1, 0.04275118, 0.00125, 0.000125]],
])('computes the frequencies of %j', async (config, expected) => {
  expect(largestGap((await load({ config })).config.rotaries[0].frequencies, expected)).toBeLessThan(1e-7);
});

it('gathers the end tokens, and takes a file URL', async () => {
  const folder = writeTinyModel(scratch(), { config: { eos_token_id: [5, 50256] } });
  writeJson(folder, 'generation_config.json', { eos_token_id: [3, 1] });
  expect(await loadModelData(pathToFileURL(folder))).toMatchObject({ name: folder, config: { endTokens: [1, 3, 5] } });
});

const SLIDING = { use_sliding_window: true, sliding_window: 16, max_window_layers: 0 };

it.each([
  ['qwen2', { ...SLIDING, use_sliding_window: false }, [0, 0]],
  ['qwen2', { ...SLIDING, sliding_window: 256 }, [0, 0]],
  ['qwen2', { ...SLIDING, max_window_layers: 1 }, [0, 16]],
  ['qwen3', { ...SLIDING, layer_types: ['sliding_attention', 'full_attention'] }, [16, 0]],
  ['llama', SLIDING, [0, 0]],
  ['mistral', { sliding_window: null }, [0, 0]],
  ['mistral', { sliding_window: undefined, max_position_embeddings: 8192 }, [4096, 4096]],
  ['smollm3', { sliding_window: 16 }, [0, 0]],
])('finds the windows of %s with %j', async (family, config, windows) => {
  expect((await load({ family, config, layers: 2 })).config.attention.map(({ window }) => window)).toEqual(windows);
});

it('tells apart models that differ only in their attention', async () => {
  const changes = [{}, { sliding_window: 6 }, { query_pre_attn_scalar: 16 }, { rope_local_base_freq: 5 }];
  const models = await Promise.all(changes.map((config) => load({ family: 'gemma3_text', config })));
  expect(new Set(models.map(({ fingerprint }) => fingerprint)).size).toBe(changes.length);
});

const LONGROPE = { type: 'longrope', short_factor: [1, 2, 4], long_factor: [8, 8, 8] };

it.each(['longrope', 'su', 'yarn'])("reads Phi-3's LongRoPE under the name %s", async (type) => {
  const config = { rope_scaling: { ...LONGROPE, type }, original_max_position_embeddings: 16 };
  expect((await load({ family: 'phi3', config })).config).toMatchObject({
    context: 256,
    shortContext: 16,
    rotaries: [{ scale: Math.fround(Math.SQRT2) }],
  });
});

it("fills in what a published Gemma 3's config leaves out", () => {
  const sizes = { hidden_size: 2560, intermediate_size: 10_240, num_hidden_layers: 34, sliding_window: 1024 };
  const text_config = { model_type: 'gemma3_text', ...sizes, rope_scaling: { factor: 8, rope_type: 'linear' } };
  const spec = parseModelSpec({ model_type: 'gemma3', text_config, torch_dtype: 'bfloat16' });
  expect(spec).toMatchObject({
    heads: 8,
    keyHeads: 4,
    headSize: 256,
    vocabulary: 262_208,
    tied: true,
    dtype: 'bfloat16',
  });
  expect(spec.attention.flatMap(({ window }, layer) => (window ? [] : [layer]))).toEqual([5, 11, 17, 23, 29]);
  expect(spec.rotaries.map(({ frequencies }) => frequencies[64])).toBeAllClose([1e-3 / 8, 1e-2], { absolute: 1e-8 });
});

it.each(['language_model.model.', 'model.language_model.'])('reads a text model under %s', async (prefix) => {
  const warnings = captureWarnings();
  const options = { family: 'gemma3_text', layers: 1, tied: true };
  const edit = (tensors) => {
    rename((name) => name.replace('model.', prefix))(tensors);
    tensors.set('vision_tower.head.weight', tensors.get(`${prefix}norm.weight`));
  };
  const folder = writeTinyModel(scratch(), { ...options, edit });
  const text_config = JSON.parse(readFileSync(join(folder, 'config.json')));
  writeJson(folder, 'config.json', { model_type: 'gemma3', text_config, eos_token_id: [1, 4] });
  const { fingerprint } = await load(options);
  expect(await loadModelData(folder)).toMatchObject({ fingerprint, config: { endTokens: [1, 4] } });
  expect(warnings).toEqual([]);
});

it.each([
  ['llama', { model_type: 'mixtral' }, /model_type 'mixtral'.*Supported: LlamaForCausalLM.*GPT2LMHeadModel/],
  ['llama', { architectures: ['MyLlama'], auto_map: {} }, /'MyLlama'.*never run/],
  ['llama', { quantization_config: { quant_method: 'awq' } }, "quantised with 'awq'. Supported: F32, F16 and BF16"],
  ['llama', { hidden_act: 'gelu' }, "hidden_act is 'gelu'. Supported: 'silu'"],
  ['llama', { partial_rotary_factor: 0.5 }, 'partial_rotary_factor is 0.5'],
  ['llama', { rope_scaling: { rope_type: 'llama3' } }, 'config.json: factor is required'],
  ['llama', { num_key_value_heads: 3 }, 'no multiple of its num_key_value_heads'],
  ['qwen3', { rope_parameters: { rope_type: 'yarn' } }, "rope_type is 'yarn'"],
  ['mistral', { sliding_window: 0 }, 'sliding_window is 0'],
  ['mistral', { layer_types: ['chunked_attention'] }, 'layer_types'],
  ['smollm3', { no_rope_layers: [] }, 'no_rope_layers has only 0 entries'],
  ['phi3', { rope_scaling: { ...LONGROPE, short_factor: [1] } }, 'short_factor has 1 numbers'],
  ['phi3', { partial_rotary_factor: 0.4 }, "rotates 3 of each head's 8 values"],
  ['gemma3_text', { final_logit_softcapping: 30 }, 'final_logit_softcapping is 30'],
  ['gemma3_text', { attn_logit_softcapping: 50 }, 'attn_logit_softcapping is 50'],
  ['gemma3_text', { use_bidirectional_attention: true }, 'use_bidirectional_attention is true'],
  ['gemma3_text', { rope_parameters: { rope_theta: 5 } }, 'rope_theta'],
  ['gpt2', { activation_function: 'relu' }, "activation_function is 'relu'"],
  ['gpt2', { scale_attn_by_inverse_layer_idx: true }, 'scale_attn_by_inverse_layer_idx is true'],
])('refuses %s with %j', async (family, config, message) => {
  await expect(load({ family, config })).rejects.toThrow(message);
});

const NORM = 'model.norm.weight';

it.each([
  [(tensors) => tensors.delete('lm_head.weight'), 'lack the tensor "lm_head.weight"'],
  [(tensors) => tensors.get(NORM).shape.push(1), 'has the shape [32,1], and config.json gives it [32]'],
  [(tensors) => tensors.set(NORM, { shape: [32], values: new Int8Array(32), dtype: 'I8' }), 'I8. Supported: F32'],
  [(tensors) => tensors.set(NORM, { shape: [32], values: new Float32Array(9) }), 'not have the size of its shape'],
])('refuses wrong tensors (%#)', async (edit, message) => {
  await expect(load({ edit })).rejects.toThrow(message);
});

const [INDEX, SHARD] = ['model.safetensors.index.json', 'model-00002-of-00002.safetensors'];
const POINTER = 'version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n';
const write = (text) => (path) => writeFileSync(path, text);
const shardAt = (name) => write(JSON.stringify({ weight_map: { a: name } }));

it.each([
  [SHARD, rmSync, `lacks the shard ${SHARD}`],
  [SHARD, (path) => truncateSync(path, 5000), `${SHARD}: it is truncated`],
  [SHARD, write(POINTER), 'git-lfs pointer'],
  [INDEX, rmSync, `lacks ${INDEX}`],
  [INDEX, shardAt('../model.safetensors'), "outside the model's folder"],
  [INDEX, shardAt('/model.safetensors'), "outside the model's folder"],
  ['config.json', write('{"model_type": "ll'), 'config.json: it is cut off, or not JSON'],
  ['config.json', rmSync, 'lacks config.json'],
  ['config.json', (path) => renameSync(path, path.replace('config.json', 'adapter_config.json')), 'a LoRA adapter'],
  ['tokenizer.json', rmSync, 'lacks tokenizer.json'],
  ['tokenizer.json', write(POINTER), 'git-lfs pointer'],
])('names what is wrong with %s (%#)', async (name, damage, message) => {
  const folder = writeTinyModel(scratch(), { shards: 2, layers: 1 });
  damage(join(folder, name));
  await expect(loadModelData(folder)).rejects.toThrow(message);
});

it('refuses a model that is too large for memory, and does not read it', async () => {
  const folder = writeTinyModel(scratch(), { tied: true, layers: 1 });
  const path = join(folder, 'model.safetensors');
  const tensors = await listTensors(path);
  tensors[0].shape[0] = 2 ** 35;
  writeFileSync(path, encodeHeader(tensors, {}));
  truncateSync(path, 2 ** 42 + 2 ** 20);
  writeJson(folder, 'config.json', { ...JSON.parse(readFileSync(join(folder, 'config.json'))), vocab_size: 2 ** 35 });
  await expect(loadModelData(folder)).rejects.toThrow('its weights need 4398.0 GB of memory');
});

it('names what is wrong with a source or an option', async () => {
  const root = scratch();
  const folder = writeTinyModel(join(root, 'tiny-model'));
  for (const [source, options, message] of [
    [join(root, 'tiny-modle'), {}, 'there is no such folder. Did you mean "tiny-model"?'],
    [join(folder, 'config.json'), {}, 'it is a file'],
    ['https://example.invalid/a/b', {}, 'it is a web address'],
    [undefined, {}, 'loadModel: the source must be a hub id or a folder'],
    [folder, { revison: 'main' }, 'loadModel: unknown key "revison". Did you mean "revision"?'],
    [folder, { revision: '../main' }, 'revision must be a branch, tag or commit'],
    [folder, { revision: 'main' }, 'only a hub id can have a revision'],
    [folder, { signal: AbortSignal.abort(new Error('enough')) }, /^enough$/],
  ])
    await expect(loadModelData(source, options)).rejects.toThrow(message);
  renameSync(join(folder, 'model.safetensors'), join(folder, 'pytorch_model.bin'));
  await expect(loadModelData(folder)).rejects.toThrow('has only pytorch_model.bin');
});
