// The sizes of batches and caches. They are fixed where memory is unknown, and follow a card's where that is known.
import { LLM_HYPERPARAMETERS } from '../agent/algorithm/llm-hyperparameters.js';
import type { BaseState } from '../agent/member/member.js';
import { sum } from '../core/statistics.js';
import { showBytes } from '../core/text.js';
import { linearModules } from './lora.js';
import type { ModelData } from './model/data.js';

export interface DecodeLimits {
  /** The requests that are generated at once. */
  rows: number;
  /** Prompts go through the model in pieces of this many tokens, together with the rows that are decoding. */
  stepTokens: number;
  /** The size at which the cache starts to drop tokens. */
  cacheTokens: number;
}

const DEFAULT_MICRO_BATCH = LLM_HYPERPARAMETERS['llm-sft'].microBatchTokens.default;
const HOST_CACHE_BYTES = 256 * 2 ** 20;
/** The shares of what the model leaves of a card: for the cache, for a step of decoding, and for a micro-batch. */
const SHARES = { cache: 1 / 5, step: 1 / 16, microBatch: 1 / 5 };

/** The largest power of two that is at most `count`, but within the bounds. */
const powerWithin = (count: number, min: number, max: number): number =>
  Math.max(min, Math.min(max, 2 ** Math.floor(Math.log2(Math.max(1, count)))));

/** The bytes of a model's weights. Tied matrices are held once. */
export function modelBytes({ matrices, vectors }: ModelData): number {
  const arrays = new Set([...Object.values(matrices).map(({ data }) => data), ...Object.values(vectors)]);
  return sum([...arrays].map(({ byteLength }) => byteLength));
}

function cacheBytesPerToken({ config: { layers, width, keyHeads, headSize } }: ModelData): number {
  return 4 * (width + 2 * layers * keyHeads * headSize);
}

/**
 * About what a token of a micro-batch needs on a card where every layer is computed again: each layer's result, the
 * intermediates of one layer with their gradients, and a chunk of logits.
 */
function learningBytesPerToken(model: ModelData): number {
  const { layers, width } = model.config;
  const widest = Math.max(0, ...linearModules(model).map((name) => model.matrices[name].rows));
  return 4 * ((layers + 12) * width + 7 * widest + 2 * 8192);
}

export function decodeLimits(model: ModelData, memoryBytes: number | undefined): DecodeLimits {
  const perToken = cacheBytesPerToken(model);
  if (memoryBytes === undefined)
    return { rows: 64, stepTokens: 256, cacheTokens: powerWithin(HOST_CACHE_BYTES / perToken, 2048, 16384) };
  const spare = memoryBytes - modelBytes(model);
  const stepTokens = powerWithin((SHARES.step * spare) / learningBytesPerToken(model), 256, 2048);
  return {
    // A row's logits, their exponentials and its probabilities each take a float for every token of the vocabulary.
    rows: powerWithin((SHARES.step * spare) / (12 * model.config.vocabulary), 16, 256),
    stepTokens,
    cacheTokens: powerWithin((SHARES.cache * spare) / perToken, 8 * stepTokens, 2 ** 18),
  };
}

/** A member's `microBatchTokens`. Unless the user gave a value, it follows a card's memory. */
export function microBatchTokens(model: ModelData, { hp, chosen }: BaseState, memoryBytes: number | undefined): number {
  const tokens = hp.microBatchTokens as number;
  if (memoryBytes === undefined || tokens !== DEFAULT_MICRO_BATCH || chosen.hp.includes('microBatchTokens'))
    return tokens;
  return powerWithin((SHARES.microBatch * (memoryBytes - modelBytes(model))) / learningBytesPerToken(model), 128, 8192);
}

/** Why a member can't learn on a card with this much memory, if it can't. `adapterBytes` is the size of its weights. */
export function memoryShortfall(
  model: ModelData,
  state: BaseState,
  adapterBytes: number,
  memoryBytes: number,
): string | undefined {
  const tokens = Math.min(microBatchTokens(model, state, memoryBytes), 64 * model.config.context);
  // An update holds the weights and two moments, before and after, and two copies of the gradient.
  const [weights, adapter, batch] = [modelBytes(model), 8 * adapterBytes, tokens * learningBytesPerToken(model)];
  if (weights + adapter + batch <= memoryBytes) return undefined;
  const advice = weights > memoryBytes ? 'Use a smaller model' : 'Lower hp.microBatchTokens or the rank of the adapter';
  return `${model.name} needs ${showBytes(weights)}, its adapter ${showBytes(adapter)} and a micro-batch of ${tokens} tokens about ${showBytes(batch)}, but the GPU has ${showBytes(memoryBytes)}. ${advice}`;
}
