import { bytesOf, lengthOf } from '../../core/arrays.js';
import { memoryLimit } from '../../core/machine.js';
import { showBytes } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import { createFrozen, type Frozen, frozenBytes, writeRows } from '../../engine/index.js';
import type { ModelSpec } from '../../llm/model/config.js';
import type { Weights } from '../../llm/model/data.js';
import { sampledRows } from '../../llm/model/fingerprint.js';
import { embeddingOf, expectedTensors, fullNamesOf, HEAD, isConv1d, isVisionTensor } from '../../llm/model/tensors.js';
import {
  assertFloats,
  listTensors,
  readFloats,
  readPieces,
  type StoredTensor,
  transposed,
} from '../../storage/tensor-file.js';

/** Constants that older releases of transformers saved beside the weights. */
const BUFFERS = /\.attn\.(masked_)?bias$|\.rotary_emb\.|\.position_ids$/;

const precisionOf = ({ dtype }: StoredTensor): Frozen['precision'] => (dtype === 'BF16' ? 'bfloat16' : 'float32');

function assertFits(bytes: number): void {
  if (bytes <= memoryLimit()) return;
  throw new Error(
    `its weights need ${showBytes(bytes)} of memory, and this process may use ${showBytes(memoryLimit())}`,
  );
}

/** Throws if a model cannot fit in memory, judging by its config and the size of its files alone. */
export function assertMayFit(spec: ModelSpec, fileBytes: number): void {
  let length = 0;
  for (const { shape, optional } of expectedTensors(spec).values()) if (!optional) length += lengthOf(shape);
  // The lower of two estimates counts, since a config may misstate the type, and files may hold a tied matrix twice.
  const { dtype } = spec;
  assertFits(Math.min(length * (dtype === 'bfloat16' ? 2 : 4), fileBytes * (dtype === 'float16' ? 2 : 1)));
}

/** The model's tensors by their full names, each checked against the config. */
async function findTensors(paths: readonly string[], spec: ModelSpec): Promise<Map<string, StoredTensor>> {
  const { family, tied } = spec;
  const expected = expectedTensors(spec);
  const found = new Map<string, StoredTensor>();
  const unused: string[] = [];
  for (const path of paths) {
    for (const tensor of await listTensors(path)) {
      const name = fullNamesOf(tensor.name, family).find((candidate) => expected.has(candidate));
      if (name) found.set(name, tensor);
      else if (!BUFFERS.test(tensor.name) && !isVisionTensor(tensor.name)) unused.push(tensor.name);
    }
  }
  const [embedding, head] = [`${embeddingOf(family)}.weight`, `${HEAD}.weight`];
  const [storedEmbedding, storedHead] = [found.get(embedding), found.get(head)];
  // Files store a tied matrix under either name, or both. As in transformers, two matrices that differ are not tied.
  if (tied && storedHead && (!storedEmbedding || (await haveSameSampledRows(storedEmbedding, storedHead)))) {
    found.set(embedding, storedEmbedding ?? storedHead);
    found.delete(head);
  }
  const others = unused.length > 1 ? ` and ${unused.length - 1} more` : '';
  for (const [name, { shape, optional }] of expected) {
    const tensor = found.get(name);
    if (!tensor && optional) continue;
    if (!tensor)
      throw new Error(`its weights lack the tensor "${name}"${unused[0] ? `, and have "${unused[0]}"${others}` : ''}`);
    assertFloats(tensor);
    if (String(tensor.shape) !== String(shape))
      throw new Error(`the tensor "${name}" has the shape [${tensor.shape}], and config.json gives it [${shape}]`);
  }
  if (unused[0]) warn(`${paths[0]}: ignoring the tensor "${unused[0]}"${others}, for which config.json has no place`);
  return found;
}

async function haveSameSampledRows(a: StoredTensor, b: StoredTensor): Promise<boolean> {
  if (String(a.shape) !== String(b.shape) || a.shape.length !== 2) return false;
  const [rows, columns] = a.shape;
  const rowOf = async (tensor: StoredTensor, row: number): Promise<Uint8Array> => {
    assertFloats(tensor);
    const size = (tensor.end - tensor.start) / rows;
    const start = tensor.start + row * size;
    return bytesOf(await readFloats({ ...tensor, shape: [columns], start, end: start + size }));
  };
  for (const row of sampledRows(rows)) if (Buffer.compare(await rowOf(a, row), await rowOf(b, row)) !== 0) return false;
  return true;
}

async function readMatrix(module: string, tensor: StoredTensor, signal?: AbortSignal): Promise<Frozen> {
  const [rows, columns] = isConv1d(module) ? tensor.shape.toReversed() : tensor.shape;
  const matrix = createFrozen(rows, columns, precisionOf(tensor));
  const whole = isConv1d(module) && new (tensor.dtype === 'BF16' ? Uint16Array : Float32Array)(rows * columns);
  await readPieces(tensor, (piece, first) => {
    signal?.throwIfAborted();
    if (whole) whole.set(piece, first);
    else writeRows(matrix, first / columns, piece);
  });
  if (whole) writeRows(matrix, 0, transposed(whole, columns));
  return matrix;
}

/** Reads safetensors files into shared memory, after checking all of their headers. */
export async function readWeights(paths: readonly string[], spec: ModelSpec, signal?: AbortSignal): Promise<Weights> {
  const tensors = await findTensors(paths, spec);
  let bytes = 0;
  for (const tensor of tensors.values()) {
    const [rows, columns] = tensor.shape;
    bytes += columns ? frozenBytes(rows, columns, precisionOf(tensor)) : 4 * rows;
  }
  assertFits(bytes);

  const { matrices, vectors }: Weights = { matrices: {}, vectors: {} };
  for (const [name, tensor] of tensors) {
    const module = name.replace(/\.weight$/, '');
    if (tensor.shape.length === 2) matrices[module] = await readMatrix(module, tensor, signal);
    else vectors[name] = await readFloats(tensor, new Float32Array(new SharedArrayBuffer(4 * tensor.shape[0])));
  }
  matrices[HEAD] ??= matrices[embeddingOf(spec.family)];
  return { matrices, vectors };
}
