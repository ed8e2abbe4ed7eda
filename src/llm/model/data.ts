import type { Frozen } from '../../engine/index.js';

export type Family = 'llama' | 'qwen2' | 'qwen3' | 'gpt2';

/** What the transformer needs from a model's `config.json`. */
export interface ModelConfig {
  family: Family;
  layers: number;
  /** The size of a token's hidden state. */
  width: number;
  heads: number;
  /** The number of key and value heads. Several query heads may share each. */
  keyHeads: number;
  headSize: number;
  vocabulary: number;
  /** The most tokens that a sequence may have. */
  context: number;
  /** Added to the variance in each normalisation. */
  epsilon: number;
  /** Rotary angle per position, for each pair of a head's values, rounded to float32. Empty for GPT-2. */
  frequencies: number[];
  /** The tokens that end a completion. */
  endTokens: number[];
}

/** A loaded model as plain data. Its arrays are shared memory, so sending it to a thread copies no weights. */
export interface ModelData {
  /** The hub id, or the absolute path of the folder. */
  name: string;
  /** The hub revision that was asked for, if any. */
  revision: string | undefined;
  /** The folder that holds the model's files. */
  folder: string;
  /** A hash that tells models with different weights apart, wherever they are stored. */
  fingerprint: string;
  config: ModelConfig;
  /**
   * Matrices of shape [outputs, inputs], by the module's name in transformers, such as
   * `model.layers.0.self_attn.q_proj`, `transformer.wpe` or `lm_head`. With tied embeddings, `lm_head` is the same
   * object as the embedding.
   */
  matrices: Record<string, Frozen>;
  /** Biases and normalisation weights, by the parameter's name, such as `model.norm.weight`. */
  vectors: Record<string, Float32Array>;
}

export type Weights = Pick<ModelData, 'matrices' | 'vectors'>;
