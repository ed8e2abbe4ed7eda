import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import {
  type Adapter,
  checkedOffsets,
  type FactorOffsets,
  type Lora,
  linearModules,
  loraOffsets,
} from '../../llm/lora.js';
import type { ModelData } from '../../llm/model/data.js';
import { ADAPTER_CONFIG, type PeftConfig, parsePeftConfig, peftConfigOf } from '../../llm/model/peft-config.js';
import { fullNamesOf, isVisionTensor, peftNameOf } from '../../llm/model/tensors.js';
import { readJson, writeJson } from '../../storage/json.js';
import { listTensors, readFloats, type StoredTensor, transposed, writeTensors } from '../../storage/tensor-file.js';

const ADAPTER_WEIGHTS = 'adapter_model.safetensors';

/** A module's two LoRA tensors, with the shapes that PEFT gives them, which are the transposes of Finch's. */
function factorTensors({ inputs, outputs, a, b }: FactorOffsets, rank: number) {
  return [
    { factor: 'lora_A', shape: [rank, inputs], start: a, end: b },
    { factor: 'lora_B', shape: [outputs, rank], start: b, end: b + rank * outputs },
  ];
}

/** Writes an adapter as PEFT does. */
export async function writeAdapter(folder: string, model: ModelData, lora: Lora, weights: Float32Array): Promise<void> {
  const tensors = [...checkedOffsets(model, lora, weights)].flatMap(([module, factors]) =>
    factorTensors(factors, lora.rank).map(({ factor, shape, start, end }) => {
      // The values are copied now, since training may go on while the file is written.
      const values = transposed(weights.subarray(start, end), shape[1]);
      return {
        name: `base_model.model.${peftNameOf(model.config, module)}.${factor}.weight`,
        shape,
        pieces: () => [values],
      };
    }),
  );
  await writeTensors(join(folder, ADAPTER_WEIGHTS), tensors);
  await writeJson(join(folder, ADAPTER_CONFIG), peftConfigOf(model, lora));
}

/** Calls `read` with the folder's checked config, and names the folder in any error. */
async function withAdapterConfig<T>(folder: string, read: (config: PeftConfig) => Promise<T> | T): Promise<T> {
  try {
    const json = await readJson(join(folder, ADAPTER_CONFIG));
    if (!json) throw new Error(`there is no ${ADAPTER_CONFIG} there`);
    return await read(parsePeftConfig(json));
  } catch (cause) {
    throw new Error(`Cannot load the adapter ${folder}: ${messageOf(cause)}`, { cause });
  }
}

/** The model that an adapter was trained on: a hub id or a folder. */
export function readAdapterBase(folder: string): Promise<{ name: string; revision?: string }> {
  return withAdapterConfig(folder, ({ base_model_name_or_path: name, revision }) => {
    if (!name) throw new Error(`its ${ADAPTER_CONFIG} names no base model`);
    return revision ? { name, revision } : { name };
  });
}

/** Reads an adapter that Finch or PEFT wrote. */
export function readAdapter(folder: string, model: ModelData): Promise<Adapter> {
  return withAdapterConfig(folder, async ({ r: rank, lora_alpha, use_rslora }) => {
    const path = join(folder, ADAPTER_WEIGHTS);
    if (!existsSync(path) && existsSync(join(folder, 'adapter_model.bin')))
      throw new Error('it has only adapter_model.bin. Only safetensors files are read: save it again with PEFT');
    const all = linearModules(model);
    const found = new Map<string, StoredTensor>();
    const tensors = await listTensors(path);
    if (tensors.some(({ name }) => isVisionTensor(name)))
      warn(
        `${path}: ignoring the adapter of the vision tower, which has no effect on text and will not be saved again`,
      );
    for (const tensor of tensors.filter(({ name }) => !isVisionTensor(name))) {
      const [, name = '', factor] = /^base_model\.model\.(.+)\.(lora_[AB])\.weight$/.exec(tensor.name) ?? [];
      const module = fullNamesOf(name, model.config.family).find((candidate) => all.includes(candidate));
      if (!module) {
        const supported = `Supported: LoRA on the projections inside the layers of ${model.name}`;
        throw new Error(`it has the tensor "${tensor.name}". ${supported}, without biases, embeddings or the head`);
      }
      found.set(`${module}.${factor}`, tensor);
    }
    const modules = all.filter((name) => found.has(`${name}.lora_A`) || found.has(`${name}.lora_B`));
    if (modules.length === 0) throw new Error('it has no tensors for the language model');
    // rsLoRA divides alpha by √rank, where LoRA divides it by the rank.
    const lora = { rank, alpha: use_rslora ? lora_alpha * Math.sqrt(rank) : lora_alpha, modules };
    const { size, factors } = loraOffsets(model, lora);
    const parts = [...factors].flatMap(([module, offsets]) =>
      factorTensors(offsets, rank).map(({ factor, shape, start }) => {
        const tensor = found.get(`${module}.${factor}`);
        if (!tensor) throw new Error(`it lacks the ${factor} of ${module}`);
        if (String(tensor.shape) === String(shape)) return { tensor, start };
        throw new Error(
          `the ${factor} of ${module} has the shape [${tensor.shape}], and rank ${rank} on ${model.name} needs [${shape}]`,
        );
      }),
    );
    const weights = new Float32Array(size);
    for (const { tensor, start } of parts) weights.set(transposed(await readFloats(tensor), tensor.shape[0]), start);
    return { lora, weights };
  });
}
