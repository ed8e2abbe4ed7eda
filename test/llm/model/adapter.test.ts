import { readdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { stream } from '#src/core/random.js';
import { linearModules, loraOffsets } from '#src/llm/lora.js';
import { loadModelData } from '#src/node/llm/load-model.js';
import { writeMerged } from '#src/node/llm/merge.js';
import { readAdapter, readAdapterBase, writeAdapter } from '#src/node/llm/peft.js';
import { scratch } from '../../support/helpers.js';
import { writeJson, writeTensors, writeTinyModel } from '../../support/tiny-model.js';
import { largestGap, storedValues } from './support.js';

const tiny = (options) => loadModelData(writeTinyModel(scratch(), options));
const jsonIn = (folder, name) => JSON.parse(readFileSync(join(folder, name)));

function adapterFor(model, keep = /attn/) {
  const lora = { rank: 3, alpha: 5, modules: linearModules(model).filter((name) => keep.test(name)) };
  const random = stream(1);
  return { lora, weights: Float32Array.from({ length: loraOffsets(model, lora).size }, () => random.normal()) };
}

it.each([
  ['llama', /[qv]_proj/, ['q_proj', 'v_proj']],
  ['gpt2', /0.attn.c_proj/, ['transformer.h.0.attn.c_proj']],
])('writes and reads an adapter of %s', async (family, keep, target_modules) => {
  const model = { ...(await tiny({ family })), name: 'me/tiny', revision: 'v1' };
  const { lora, weights } = adapterFor(model, keep);
  const folder = join(scratch(), 'elite');
  await writeAdapter(folder, model, lora, weights);
  expect(await readAdapter(folder, model)).toEqual({ lora, weights });
  expect(await readAdapterBase(folder)).toEqual({ name: 'me/tiny', revision: 'v1' });
  expect(jsonIn(folder, 'adapter_config.json')).toMatchObject({ target_modules, fan_in_fan_out: family === 'gpt2' });
  await expect(writeAdapter(folder, model, lora, weights.subarray(1))).rejects.toThrow('The adapter needs');
});

const MODULE = 'model.layers.1.self_attn.k_proj';
const counting = (rows, columns) => ({
  shape: [rows, columns],
  values: new Float32Array(rows * columns).map((_, i) => i),
});

function writeForeign(config, changes, dtype) {
  const folder = scratch();
  writeJson(folder, 'adapter_config.json', { peft_type: 'LORA', r: 4, lora_alpha: 6, rank_pattern: {}, ...config });
  const all = {
    [`${MODULE}.lora_A.weight`]: counting(4, 32),
    [`${MODULE}.lora_B.weight`]: counting(16, 4),
    ...changes,
  };
  const tensors = Object.entries(all).flatMap(([name, tensor]) =>
    tensor ? [[`base_model.model.${name}`, tensor]] : [],
  );
  writeTensors(join(folder, 'adapter_model.safetensors'), tensors, dtype);
  return folder;
}

it.each(['F16', 'BF16', 'F64'])("reads PEFT's rsLoRA in %s", async (dtype) => {
  const { lora, weights } = await readAdapter(writeForeign({ use_rslora: true }, {}, dtype), await tiny());
  expect(lora).toEqual({ rank: 4, alpha: 12, modules: [MODULE] });
  expect([...weights.subarray(0, 5), ...weights.subarray(128, 131)]).toEqual([0, 32, 64, 96, 1, 0, 4, 8]);
});

it('refuses by name what is not plain LoRA on this model', async () => {
  const model = await tiny();
  for (const [config, changes, message] of [
    [{ use_dora: true }, {}, 'use_dora is true'],
    [{ modules_to_save: ['lm_head'] }, {}, 'modules_to_save'],
    [{ rank_pattern: { k_proj: 2 } }, {}, 'rank_pattern'],
    [{ bias: 'all' }, {}, "bias is 'all'"],
    [{ init_lora_weights: 'pissa' }, {}, "init_lora_weights is 'pissa'"],
    [{ peft_type: 'IA3' }, {}, "peft_type must be one of 'LORA', got 'IA3'"],
    [{ r: 2 }, {}, `lora_A of ${MODULE} has the shape [4,32], and rank 2`],
    [{}, { 'model.embed_tokens.lora_embedding_A': counting(4, 64) }, 'lora_embedding_A'],
    [{}, { 'model.layers.2.mlp.up_proj.lora_A.weight': counting(4, 32) }, 'layers.2.mlp'],
    [{}, { [`${MODULE}.lora_B.weight`]: undefined }, `lacks the lora_B of ${MODULE}`],
  ])
    await expect(readAdapter(writeForeign(config, changes), model)).rejects.toThrow(message);
  const folder = writeForeign();
  renameSync(join(folder, 'adapter_model.safetensors'), join(folder, 'adapter_model.bin'));
  await expect(readAdapter(folder, model)).rejects.toThrow('only adapter_model.bin');
  await expect(readAdapterBase(folder)).rejects.toThrow('names no base model');
  await expect(readAdapterBase(model.folder)).rejects.toThrow('there is no adapter_config.json');
});

it.each(['qwen2', 'gpt2'])('merges into a float32 folder of %s', async (family) => {
  const model = await tiny({ family, dtype: 'BF16', shards: 2 });
  const { lora, weights } = adapterFor(model);
  const folder = scratch();
  writeFileSync(join(folder, 'chat_template.jinja'), 'left by another model');
  await writeMerged(folder, model, lora, weights);
  const merged = await loadModelData(folder);
  expect(readdirSync(folder)).toEqual(['config.json', 'model.safetensors', 'tokenizer.json', 'tokenizer_config.json']);
  expect(jsonIn(folder, 'config.json')).toMatchObject({ dtype: 'float32', tie_word_embeddings: family === 'gpt2' });
  expect([merged.config, merged.vectors]).toEqual([model.config, model.vectors]);
  const { factors } = loraOffsets(model, lora);
  for (const module of Object.keys(model.matrices)) {
    const expected = storedValues(model, `${module}.weight`);
    const { inputs = 0, outputs, a, b } = factors.get(module) ?? {};
    for (let i = 0; i < inputs; i++) {
      for (let o = 0; o < outputs; o++) {
        const sum = [0, 1, 2].reduce((total, k) => total + weights[a + 3 * i + k] * weights[b + k * outputs + o], 0);
        expected[family === 'gpt2' ? i * outputs + o : o * inputs + i] += (sum * 5) / 3;
      }
    }
    expect(largestGap(storedValues(merged, `${module}.weight`), expected), module).toBeLessThan(1e-5);
  }
});

it("merges neither into the model's folder, by any path, nor into an adapter's", async () => {
  const model = await tiny();
  const { lora, weights } = adapterFor(model);
  const link = join(scratch(), 'link');
  symlinkSync(model.folder, link, 'junction');
  await expect(writeMerged(link, model, lora, weights)).rejects.toThrow("the base model's own folder");
  const copy = scratch();
  symlinkSync(join(model.folder, 'model.safetensors'), join(copy, 'model.safetensors'));
  await expect(writeMerged(copy, model, lora, weights)).rejects.toThrow('is a link to a file elsewhere');
  await expect(writeMerged(writeForeign(), model, lora, weights)).rejects.toThrow('it holds an adapter');
});
