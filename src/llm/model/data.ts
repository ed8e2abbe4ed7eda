import type { Frozen } from '../../engine/index.js';

export type Family = 'llama' | 'qwen2' | 'qwen3' | 'mistral' | 'smollm3' | 'phi3' | 'gemma3_text' | 'gpt2';

/** A rotary position embedding (RoPE). */
export interface Rotary {
  /** The angle per position for each rotated pair, rounded to float32. The rest of a head is not rotated. */
  frequencies: number[];
  /** LongRoPE's frequencies for every token of a sequence that is longer than the model's `shortContext`. */
  longFrequencies?: number[];
  /** Multiplies the cosines and sines. */
  scale: number;
}

/** What may differ between the attention of two layers. */
export interface LayerAttention {
  /** How many tokens a token sees, itself included. 0 means all. */
  window: number;
  /** An index into the model's `rotaries`. Absent for a layer without rotary positions. */
  rotary?: number;
}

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
  /** The most tokens that a sequence may have before LongRoPE's long frequencies apply. Infinity without LongRoPE. */
  shortContext: number;
  /** Added to the variance in each normalisation. */
  epsilon: number;
  /** Gemma 3 has one for its full layers and one for its sliding layers, and GPT-2 has none. */
  rotaries: Rotary[];
  /** One for each layer. */
  attention: LayerAttention[];
  /** Multiplies the attention scores, beyond the usual 1 / √headSize. */
  queryScale: number;
  /** Whether the model is the text part of a checkpoint that also has a vision tower. */
  multimodal: boolean;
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
