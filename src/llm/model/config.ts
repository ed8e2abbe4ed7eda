import { count, z } from '../../core/options.js';
import { show } from '../../core/text.js';
import type { Json } from '../../storage/json.js';
import { assertSupported, parse, positive, settings } from './config-keys.js';
import type { Family, ModelConfig } from './data.js';
import { layerAttentionOf } from './layer-attention.js';
import { rotariesOf } from './rotary.js';

/** A parsed `config.json`: what the transformer needs, and what else decides which tensors the model has. */
export interface ModelSpec extends Omit<ModelConfig, 'endTokens'> {
  /** The width inside each layer's MLP. */
  mlpWidth: number;
  /** Whether the output head shares the embedding matrix. */
  tied: boolean;
  /** The type that the config declares for the weights, such as `bfloat16`. */
  dtype: unknown;
}

/** The `model_type` of a Gemma 3 that has a vision tower. */
const MULTIMODAL = 'gemma3';

/**
 * Each family's class names in transformers. The first is the causal language model. A base model without a head is
 * accepted too, since tied embeddings supply the head.
 */
const CLASSES: Record<Family | typeof MULTIMODAL, string[]> = {
  llama: ['LlamaForCausalLM', 'LlamaModel', 'LLaMAForCausalLM'],
  qwen2: ['Qwen2ForCausalLM', 'Qwen2Model'],
  qwen3: ['Qwen3ForCausalLM', 'Qwen3Model'],
  mistral: ['MistralForCausalLM', 'MistralModel'],
  smollm3: ['SmolLM3ForCausalLM', 'SmolLM3Model'],
  phi3: ['Phi3ForCausalLM', 'Phi3Model'],
  gemma3_text: ['Gemma3ForCausalLM', 'Gemma3TextModel'],
  [MULTIMODAL]: ['Gemma3ForConditionalGeneration', 'Gemma3Model'],
  gpt2: ['GPT2LMHeadModel', 'GPT2Model', 'GPT2DoubleHeadsModel'],
};

export const classOf = (family: Family): string => CLASSES[family][0];

const layerCount = count.max(10_000);

function familyOf(json: Json): Family {
  const family = json.model_type as keyof typeof CLASSES;
  const named = Array.isArray(json.architectures) ? json.architectures[0] : undefined;
  if (!Object.hasOwn(CLASSES, family) || (named !== undefined && !CLASSES[family].includes(named))) {
    const known = Object.entries(CLASSES).map(([type, [name]]) => `${name} (${type})`);
    const code = json.auto_map ? '. Code that comes with a model is never run' : '';
    throw new Error(
      `its architecture is ${show(named ?? 'not named')} (model_type ${show(family)}). Supported: ${known.join(', ')}${code}`,
    );
  }
  const quantisation = (json.quantization_config ?? json.quantization) as Json | undefined;
  if (quantisation) {
    const method = quantisation.quant_method ? ` with ${show(quantisation.quant_method)}` : '';
    throw new Error(`it is quantised${method}. Supported: F32, F16 and BF16 weights, without quantisation`);
  }
  return family === MULTIMODAL ? 'gemma3_text' : family;
}

/** The values that transformers gives the keys that a config omits. Real Gemma 3 configs omit many. */
const DEFAULTS: Record<Family, Json> = {
  llama: { max_position_embeddings: 2048 },
  qwen2: { max_position_embeddings: 32_768, sliding_window: 4096 },
  qwen3: { max_position_embeddings: 32_768, sliding_window: 4096 },
  mistral: { max_position_embeddings: 131_072, num_key_value_heads: 8, sliding_window: 4096 },
  smollm3: { max_position_embeddings: 32_768, num_key_value_heads: 4, rope_theta: 2e6, tie_word_embeddings: true },
  phi3: { max_position_embeddings: 4096, original_max_position_embeddings: 4096, rms_norm_eps: 1e-5 },
  gemma3_text: {
    vocab_size: 262_208,
    hidden_size: 2304,
    intermediate_size: 9216,
    num_hidden_layers: 26,
    num_attention_heads: 8,
    num_key_value_heads: 4,
    head_dim: 256,
    max_position_embeddings: 131_072,
    query_pre_attn_scalar: 256,
    sliding_window: 4096,
    rope_theta: 1e6,
    rope_local_base_freq: 10_000,
    tie_word_embeddings: true,
  },
  gpt2: { tie_word_embeddings: true },
};

type Sizes = Omit<ModelSpec, 'family' | 'vocabulary' | 'tied' | 'dtype' | 'multimodal'>;

/** Checks the settings that only Gemma 3 has, and returns its `queryScale`. */
function gemmaQueryScale(json: Json, headSize: number): number {
  assertSupported(json, 'hidden_activation', 'gelu_pytorch_tanh', 'gelu_new');
  assertSupported(json, 'use_bidirectional_attention', false);
  assertSupported(json, 'attn_logit_softcapping', null);
  assertSupported(json, 'final_logit_softcapping', null);
  return Math.sqrt(headSize / parse({ query_pre_attn_scalar: positive }, json).query_pre_attn_scalar);
}

/** The sizes of Llama, and of the families that share its keys: all but GPT-2. */
function llamaSizes(json: Json, family: Family): Sizes {
  const gemma = family === 'gemma3_text';
  if (!gemma) assertSupported(json, 'hidden_act', 'silu', 'swish');
  const given = parse(
    {
      num_hidden_layers: layerCount,
      hidden_size: count,
      intermediate_size: count,
      num_attention_heads: count,
      num_key_value_heads: count.nullish(),
      head_dim: count.max(65_536).nullish(),
      max_position_embeddings: count,
      rms_norm_eps: positive.default(1e-6),
    },
    json,
  );
  const { num_hidden_layers: layers, hidden_size: width, num_attention_heads: heads } = given;
  const { max_position_embeddings: context, intermediate_size: mlpWidth, rms_norm_eps: epsilon } = given;
  const keyHeads = given.num_key_value_heads ?? heads;
  const headSize = given.head_dim ?? (family === 'qwen3' ? 128 : Math.floor(width / heads));
  if (heads % keyHeads !== 0)
    throw new Error(`its num_attention_heads, ${heads}, is no multiple of its num_key_value_heads, ${keyHeads}`);
  const queryScale = gemma ? gemmaQueryScale(json, headSize) : 1;
  const rotary = rotariesOf(json, family, headSize, context);
  const attention = layerAttentionOf(json, family, layers, context);
  return { layers, width, heads, keyHeads, headSize, context, epsilon, ...rotary, attention, queryScale, mlpWidth };
}

function gpt2Sizes(json: Json): Sizes {
  assertSupported(json, 'activation_function', 'gelu_new', 'gelu_pytorch_tanh');
  assertSupported(json, 'scale_attn_weights', true);
  assertSupported(json, 'scale_attn_by_inverse_layer_idx', false);
  assertSupported(json, 'add_cross_attention', false);
  const given = parse(
    {
      n_layer: layerCount,
      n_embd: count,
      n_head: count,
      n_inner: count.nullish(),
      n_positions: count.default(1024),
      layer_norm_epsilon: positive.default(1e-5),
    },
    json,
  );
  const { n_layer: layers, n_embd: width, n_head: heads, n_positions: context, layer_norm_epsilon: epsilon } = given;
  if (width % heads !== 0) throw new Error(`its n_embd, ${width}, is no multiple of its n_head, ${heads}`);
  const mlpWidth = given.n_inner ?? 4 * width;
  return {
    layers,
    width,
    heads,
    keyHeads: heads,
    headSize: width / heads,
    context,
    epsilon,
    rotaries: [],
    shortContext: Infinity,
    attention: Array.from({ length: layers }, () => ({ window: 0 })),
    queryScale: 1,
    mlpWidth,
  };
}

const isMultimodal = (json: Json): boolean => json.model_type === MULTIMODAL;

/** The config of the language model alone. Only a Gemma 3 with a vision tower nests it. */
export function textConfigOf(json: Json): Json {
  if (!isMultimodal(json)) return json;
  const { text_config: text } = parse({ text_config: settings }, json);
  assertSupported({ 'text_config.model_type': text.model_type }, 'text_config.model_type', 'gemma3_text');
  const outer = ['eos_token_id', 'tie_word_embeddings', 'dtype', 'torch_dtype'].filter((key) => json[key] != null);
  return {
    // Other readers of a merged model's config do not know the defaults of transformers.
    ...DEFAULTS.gemma3_text,
    ...text,
    ...Object.fromEntries(outer.map((key) => [key, json[key]])),
    model_type: 'gemma3_text',
  };
}

/** Parses a `config.json`. Throws on any setting that Finch's transformer does not implement. */
export function parseModelSpec(whole: Json): ModelSpec {
  const family = familyOf(whole);
  const json = { ...DEFAULTS[family], ...textConfigOf(whole) };
  const sizes = family === 'gpt2' ? gpt2Sizes(json) : llamaSizes(json, family);
  const given = parse({ vocab_size: count, tie_word_embeddings: z.boolean().default(false) }, json);
  const { vocab_size: vocabulary, tie_word_embeddings: tied } = given;
  const dtype = json.dtype ?? json.torch_dtype;
  return { family, ...sizes, vocabulary, tied, dtype, multimodal: isMultimodal(whole) };
}
