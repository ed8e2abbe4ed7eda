import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { count, isRecord, parseOptions, z } from '../../core/options.js';
import { messageOf, show } from '../../core/text.js';
import { type Json, readJson, writeJson } from '../../storage/json.js';
import { listTensors, readFloats, type StoredTensor, transposed, writeTensors } from '../../storage/tensor-file.js';
import { type Factors, type Lora, linearModules, loraLayout } from '../lora.js';
import type { ModelData } from './data.js';
import { prefixOf } from './tensors.js';

export const ADAPTER_CONFIG = 'adapter_config.json';
const ADAPTER_WEIGHTS = 'adapter_model.safetensors';

/** Settings under which an adapter is more than `x · a · b · alpha / rank` on some projections. */
const REFUSED = [
  'use_dora',
  'modules_to_save',
  'rank_pattern',
  'alpha_pattern',
  'bias',
  'lora_bias',
  'layer_replication',
  'trainable_token_indices',
  'target_parameters',
  'alora_invocation_tokens',
  'use_qalora',
  'use_bdlora',
  'arrow_config',
];
/** These take the adapter's start out of the base model, so it fits only the changed one. */
const CHANGES_BASE = /^(pissa|olora|corda|loftq|lora_ga)/i;

const configSchema = z.looseObject({
  peft_type: z.literal('LORA'),
  r: count.default(8),
  lora_alpha: z.number().gt(0).default(8),
  use_rslora: z.boolean().nullish(),
  base_model_name_or_path: z.string().nullish(),
  revision: z.string().nullish(),
});

/** A module's two tensors, with the shapes that PEFT gives them: the transposes of ours. */
function halvesOf({ inputs, outputs, a, b }: Factors, rank: number) {
  return [
    { half: 'lora_A', shape: [rank, inputs], start: a, end: b },
    { half: 'lora_B', shape: [outputs, rank], start: b, end: b + rank * outputs },
  ];
}

/** The layout of an adapter, after checking that `weights` has it. */
export function factorsOf(model: ModelData, lora: Lora, weights: Float32Array): Map<string, Factors> {
  const { size, factors } = loraLayout(model, lora);
  if (weights.length !== size) throw new RangeError(`The adapter needs ${size} weights, and has ${weights.length}`);
  return factors;
}

/** The last part of each name, as people write them, unless those would match more modules. */
function targetsOf(model: ModelData, { modules }: Lora): string[] {
  const endOf = (name: string): string => name.slice(name.lastIndexOf('.') + 1);
  const ends = new Set(modules.map(endOf));
  return linearModules(model).filter((name) => ends.has(endOf(name))).length === modules.length ? [...ends] : modules;
}

/** Writes an adapter as PEFT does. */
export async function writeAdapter(folder: string, model: ModelData, lora: Lora, weights: Float32Array): Promise<void> {
  const tensors = [...factorsOf(model, lora, weights)].flatMap(([module, factors]) =>
    halvesOf(factors, lora.rank).map(({ half, shape, start, end }) => {
      // Copied now, as training may go on while the file is written.
      const values = transposed(weights.subarray(start, end), shape[1]);
      return { name: `base_model.model.${module}.${half}.weight`, shape, pieces: () => [values] };
    }),
  );
  await writeTensors(join(folder, ADAPTER_WEIGHTS), tensors);
  await writeJson(join(folder, ADAPTER_CONFIG), {
    peft_type: 'LORA',
    task_type: 'CAUSAL_LM',
    base_model_name_or_path: model.name,
    revision: model.revision ?? null,
    r: lora.rank,
    lora_alpha: lora.alpha,
    lora_dropout: 0,
    target_modules: targetsOf(model, lora),
    fan_in_fan_out: model.config.family === 'gpt2',
    bias: 'none',
    inference_mode: true,
  });
}

async function reading<T>(folder: string, read: (config: z.output<typeof configSchema>) => Promise<T> | T): Promise<T> {
  try {
    const json = await readJson(join(folder, ADAPTER_CONFIG));
    if (!json) throw new Error(`there is no ${ADAPTER_CONFIG} there`);
    const config = parseOptions(ADAPTER_CONFIG, configSchema, json);
    refuseVariants(config);
    return await read(config);
  } catch (cause) {
    throw new Error(`Cannot load the adapter ${folder}: ${messageOf(cause)}`, { cause });
  }
}

function refuseVariants(config: Json): void {
  const isOn = (value: unknown): boolean =>
    isRecord(value) ? Object.keys(value).length > 0 : !!value && value !== 'none';
  // PEFT keeps the settings of each variant under a key of this form, which is null for plain LoRA.
  const variants = Object.keys(config).filter((key) => /^(?!eva_|megatron_|runtime_).*_config$/.test(key));
  const refused = CHANGES_BASE.test(String(config.init_lora_weights))
    ? 'init_lora_weights'
    : [...REFUSED, ...variants].find((key) => isOn(config[key]));
  if (refused) throw new Error(`its ${refused} is ${show(config[refused])}. Supported: plain LoRA and rsLoRA`);
}

/** The model that an adapter was trained on: a hub id or a folder. */
export function readAdapterBase(folder: string): Promise<{ name: string; revision?: string }> {
  return reading(folder, ({ base_model_name_or_path: name, revision }) => {
    if (!name) throw new Error(`its ${ADAPTER_CONFIG} names no base model`);
    return revision ? { name, revision } : { name };
  });
}

/** Reads an adapter of ours or of PEFT's. */
export function readAdapter(folder: string, model: ModelData): Promise<{ lora: Lora; weights: Float32Array }> {
  return reading(folder, async ({ r: rank, lora_alpha, use_rslora }) => {
    const path = join(folder, ADAPTER_WEIGHTS);
    if (!existsSync(path) && existsSync(join(folder, 'adapter_model.bin')))
      throw new Error('it has only adapter_model.bin. Only safetensors files are read: save it again with PEFT');
    const all = linearModules(model);
    const found = new Map<string, StoredTensor>();
    for (const tensor of await listTensors(path)) {
      const [, name, half] = /^base_model\.model\.(.+)\.(lora_[AB])\.weight$/.exec(tensor.name) ?? [];
      const module = [name, prefixOf(model.config.family) + name].find((candidate) => all.includes(candidate));
      if (!module) {
        const supported = `Supported: LoRA on the projections inside the layers of ${model.name}`;
        throw new Error(`it has the tensor "${tensor.name}". ${supported}, without biases, embeddings or the head`);
      }
      found.set(`${module}.${half}`, tensor);
    }
    const modules = all.filter((name) => found.has(`${name}.lora_A`) || found.has(`${name}.lora_B`));
    if (modules.length === 0) throw new Error('it has no tensors');
    // rsLoRA divides alpha by √rank, where LoRA divides it by the rank.
    const lora = { rank, alpha: use_rslora ? lora_alpha * Math.sqrt(rank) : lora_alpha, modules };
    const { size, factors } = loraLayout(model, lora);
    const parts = [...factors].flatMap(([module, place]) =>
      halvesOf(place, rank).map(({ half, shape, start }) => {
        const tensor = found.get(`${module}.${half}`);
        if (!tensor) throw new Error(`it lacks the ${half} of ${module}`);
        if (String(tensor.shape) === String(shape)) return { tensor, start };
        throw new Error(
          `the ${half} of ${module} has the shape [${tensor.shape}], and rank ${rank} on ${model.name} needs [${shape}]`,
        );
      }),
    );
    const weights = new Float32Array(size);
    for (const { tensor, start } of parts) weights.set(transposed(await readFloats(tensor), tensor.shape[0]), start);
    return { lora, weights };
  });
}
