import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../core/text.js';
import { type Adapter, type Factors, factorsOf, type Lora, linearModules, loraLayout } from '../../llm/lora.js';
import type { ModelData } from '../../llm/model/data.js';
import { ADAPTER_CONFIG, type PeftConfig, parsePeftConfig, peftConfigOf } from '../../llm/model/peft-config.js';
import { prefixOf } from '../../llm/model/tensors.js';
import { readJson, writeJson } from '../../storage/json.js';
import { listTensors, readFloats, type StoredTensor, transposed, writeTensors } from '../../storage/tensor-file.js';

const ADAPTER_WEIGHTS = 'adapter_model.safetensors';

/** A module's two tensors, with the shapes that PEFT gives them: the transposes of ours. */
function halvesOf({ inputs, outputs, a, b }: Factors, rank: number) {
  return [
    { half: 'lora_A', shape: [rank, inputs], start: a, end: b },
    { half: 'lora_B', shape: [outputs, rank], start: b, end: b + rank * outputs },
  ];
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
  await writeJson(join(folder, ADAPTER_CONFIG), peftConfigOf(model, lora));
}

async function reading<T>(folder: string, read: (config: PeftConfig) => Promise<T> | T): Promise<T> {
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
  return reading(folder, ({ base_model_name_or_path: name, revision }) => {
    if (!name) throw new Error(`its ${ADAPTER_CONFIG} names no base model`);
    return revision ? { name, revision } : { name };
  });
}

/** Reads an adapter of ours or of PEFT's. */
export function readAdapter(folder: string, model: ModelData): Promise<Adapter> {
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
