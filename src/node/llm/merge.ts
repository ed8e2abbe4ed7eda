import { existsSync, lstatSync } from 'node:fs';
import { readdir, readFile, realpath, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type Frozen, readRow } from '../../engine/index.js';
import { checkedOffsets, type Lora } from '../../llm/lora.js';
import { classOf, textConfigOf } from '../../llm/model/config.js';
import type { ModelData } from '../../llm/model/data.js';
import { ADAPTER_CONFIG } from '../../llm/model/peft-config.js';
import { embeddingOf, HEAD, isConv1d } from '../../llm/model/tensors.js';
import { writeAtomically } from '../../storage/files.js';
import { readJson, writeJson } from '../../storage/json.js';
import { openFolder } from '../../storage/repository.js';
import { type TensorSource, transposed, writeTensors } from '../../storage/tensor-file.js';
import { isAuxiliaryFile } from './tokenizer-files.js';

const PIECE_LENGTH = 1 << 20;

/** Adds the adapter's update to one row of a weight matrix. The row starts at `offset` in `values`. */
type RowUpdate = (row: number, values: Float32Array, offset: number) => void;

function rowUpdateOf(a: Float32Array, b: Float32Array, { rank, alpha }: Lora): RowUpdate {
  const [inputs, outputs] = [a.length / rank, b.length / rank];
  const scaled = new Float64Array(rank);
  return (row, values, offset) => {
    for (let k = 0; k < rank; k++) scaled[k] = (b[k * outputs + row] * alpha) / rank;
    for (let i = 0; i < inputs; i++) {
      let sum = 0;
      for (let k = 0; k < rank; k++) sum += a[i * rank + k] * scaled[k];
      values[offset + i] += sum;
    }
  };
}

/** A module's weight matrix, with any update added, in pieces that are computed as the file is written. */
function tensorSourceOf(module: string, matrix: Frozen, update: RowUpdate | undefined): TensorSource {
  const { rows, columns } = matrix;
  const flipped = isConv1d(module);
  function* pieces(): Iterable<Float32Array> {
    const step = flipped ? rows : Math.min(rows, Math.ceil(PIECE_LENGTH / columns));
    const piece = new Float32Array(step * columns);
    for (let first = 0; first < rows; first += step) {
      const count = Math.min(step, rows - first);
      for (let i = 0; i < count; i++) {
        readRow(matrix, first + i, piece, i * columns);
        update?.(first + i, piece, i * columns);
      }
      yield flipped ? transposed(piece, rows) : piece.subarray(0, count * columns);
    }
  }
  return { name: `${module}.weight`, shape: flipped ? [columns, rows] : [rows, columns], pieces };
}

/** Throws if writing a model to `folder` would damage other files, or leave a folder that loads wrongly. */
async function assertSafeToWrite(folder: string, model: ModelData): Promise<void> {
  if (!existsSync(folder)) return;
  const refuse = (reason: string): Error => new Error(`Cannot write the merged model to ${folder}: ${reason}`);
  const present = await readdir(folder).catch((): string[] => []);
  if ((await realpath(folder)) === (await realpath(model.folder))) throw refuse("it is the base model's own folder");
  // Writing follows symbolic links, and the links in a copied snapshot lead into the hub's cache.
  const link = present.find(
    (name) => /\.(safetensors|json|jinja|model)$/.test(name) && lstatSync(join(folder, name)).isSymbolicLink(),
  );
  if (link) throw refuse(`its ${link} is a link to a file elsewhere`);
  if (present.includes(ADAPTER_CONFIG))
    throw refuse('it holds an adapter, which transformers would apply a second time');
  if (present.includes('model.safetensors.index.json')) throw refuse('it holds another model, in shards');
}

/** Writes the model with the adapter added in, as a plain model folder. Of a multimodal model it writes the text part. */
export async function writeMerged(
  folder: string,
  model: ModelData,
  lora: Lora,
  weights: Float32Array,
  dtype: Frozen['precision'] = 'float32',
): Promise<void> {
  const { matrices, vectors, config } = model;
  const updates = new Map<string, RowUpdate>();
  for (const [module, { a, b, outputs }] of checkedOffsets(model, lora, weights))
    updates.set(module, rowUpdateOf(weights.slice(a, b), weights.slice(b, b + lora.rank * outputs), lora));
  const json = await readJson(join(model.folder, 'config.json'));
  if (!json) throw new Error(`Cannot merge: the base model's config.json is no longer in ${model.folder}`);
  await assertSafeToWrite(folder, model);

  const tied = matrices[HEAD] === matrices[embeddingOf(config.family)];
  const tensors = [
    ...Object.entries(matrices)
      .filter(([module]) => !(tied && module === HEAD))
      .map(([module, matrix]) => tensorSourceOf(module, matrix, updates.get(module))),
    ...Object.entries(vectors).map(([name, values]) => ({ name, shape: [values.length], pieces: () => [values] })),
  ];
  await writeTensors(join(folder, 'model.safetensors'), tensors, dtype === 'bfloat16' ? 'BF16' : 'F32');
  const auxiliaryFilesIn = async (from: string): Promise<string[]> =>
    [...(await openFolder(from)).files.keys()].filter(isAuxiliaryFile);
  const copied = await auxiliaryFilesIn(model.folder);
  // A chat template that an earlier model left in the folder would be mistaken for this model's.
  for (const name of await auxiliaryFilesIn(folder)) if (!copied.includes(name)) await rm(join(folder, name));
  for (const name of copied) await writeAtomically(join(folder, name), [await readFile(join(model.folder, name))]);
  await writeJson(join(folder, 'config.json'), {
    ...textConfigOf(json),
    architectures: [classOf(config.family)],
    tie_word_embeddings: tied,
    dtype,
    torch_dtype: json.torch_dtype ? dtype : undefined,
    auto_map: undefined,
  });
}

export function holdsModel(folder: string): boolean {
  return existsSync(join(folder, 'config.json'));
}
