import { count, parseOptions, z } from '../../core/options.js';
import { show } from '../../core/text.js';
import type { Json } from '../../storage/json.js';
import type { Family, ModelConfig } from './data.js';

/** A parsed `config.json`: what the transformer needs, and what else decides which tensors the model has. */
export interface ModelSpec extends Omit<ModelConfig, 'endTokens'> {
  /** The width inside each layer's MLP. */
  mlpWidth: number;
  /** Whether the output head shares the embedding matrix. */
  tied: boolean;
  /** The type that the config declares for the weights, such as `bfloat16`. */
  dtype: unknown;
}

/**
 * Each family's class names in transformers. The first is the causal language model. A base model without a head is
 * accepted too, since tied embeddings supply the head.
 */
const CLASSES: Record<Family, string[]> = {
  llama: ['LlamaForCausalLM', 'LlamaModel', 'LLaMAForCausalLM'],
  qwen2: ['Qwen2ForCausalLM', 'Qwen2Model'],
  qwen3: ['Qwen3ForCausalLM', 'Qwen3Model'],
  gpt2: ['GPT2LMHeadModel', 'GPT2Model', 'GPT2DoubleHeadsModel'],
};

export const classOf = (family: Family): string => CLASSES[family][0];

const parse = <Shape extends z.ZodRawShape>(shape: Shape, json: Json): z.output<z.ZodObject<Shape>> =>
  parseOptions('config.json', z.object(shape), json);

const positive = z.number().gt(0);
const layerCount = count.max(10_000);
const settings = z.record(z.string(), z.unknown());

/** Throws if the setting `key` is given and is not one of `supported`. */
function assertSupported(json: Json, key: string, ...supported: unknown[]): void {
  if (json[key] == null || supported.includes(json[key])) return;
  throw new Error(`its ${key} is ${show(json[key])}. Supported: ${supported.map(show).join(', ')}`);
}

function familyOf(json: Json): Family {
  const family = json.model_type as Family;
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
  return family;
}

/** The rotary (RoPE) frequency of each pair of a head's values, after any scaling. */
function frequenciesOf(json: Json, headSize: number): number[] {
  const given = parse({ rope_scaling: settings.nullish(), rope_parameters: settings.nullish() }, json);
  const nested = given.rope_scaling ?? given.rope_parameters ?? {};
  const rope: Json = { original_max_position_embeddings: json.max_position_embeddings, ...json, ...nested };
  rope.rope_type = nested.rope_type ?? nested.type;
  if (nested.full_attention) throw new Error('its rope_parameters differ by layer type, which is not supported');
  assertSupported(rope, 'rope_type', 'default', 'linear', 'llama3');
  assertSupported(rope, 'partial_rotary_factor', 1);
  assertSupported(rope, 'rope_interleaved', false);
  if (headSize % 2 !== 0) throw new Error(`its heads have the odd size ${headSize}, and rotary positions need pairs`);

  // Values are rounded wherever PyTorch rounds them, since a token's position multiplies any difference.
  const { fround } = Math;
  const theta = parse({ rope_theta: positive.default(10_000) }, rope).rope_theta;
  const unscaled = Array.from({ length: headSize / 2 }, (_, i) =>
    fround(1 / fround(theta ** fround((2 * i) / headSize))),
  );
  if ((rope.rope_type ?? 'default') === 'default') return unscaled;
  const { factor } = parse({ factor: positive }, rope);
  if (rope.rope_type === 'linear') return unscaled.map((frequency) => fround(frequency / factor));
  const bands = { low_freq_factor: positive, high_freq_factor: positive, original_max_position_embeddings: count };
  const {
    low_freq_factor: low,
    high_freq_factor: high,
    original_max_position_embeddings: originalContext,
  } = parse(bands, rope);
  return unscaled.map((frequency) => {
    const rotations = (originalContext * frequency) / (2 * Math.PI);
    const unscaledShare = rotations <= low ? 0 : Math.min(1, (rotations - low) / (high - low));
    return fround(frequency * (unscaledShare + (1 - unscaledShare) / factor));
  });
}

function assertNoSlidingWindow(json: Json, layers: number, context: number): void {
  const { use_sliding_window, sliding_window, max_window_layers, layer_types } = parse(
    {
      use_sliding_window: z.boolean().nullish(),
      sliding_window: z.int().nullable().default(4096),
      max_window_layers: z.int().default(28),
      layer_types: z.array(z.enum(['full_attention', 'sliding_attention'])).nullish(),
    },
    json,
  );
  const slides = layer_types?.includes('sliding_attention') ?? max_window_layers < layers;
  if (use_sliding_window && slides && (sliding_window ?? context) < context)
    throw new Error(`it has a sliding_window of ${sliding_window} tokens. Supported: attention over the whole context`);
}

type Sizes = Omit<ModelSpec, 'family' | 'vocabulary' | 'tied' | 'dtype'>;

function llamaSizes(json: Json, family: Family): Sizes {
  assertSupported(json, 'hidden_act', 'silu', 'swish');
  const given = parse(
    {
      num_hidden_layers: layerCount,
      hidden_size: count,
      intermediate_size: count,
      num_attention_heads: count,
      num_key_value_heads: count.nullish(),
      head_dim: count.max(65_536).nullish(),
      max_position_embeddings: count.default(family === 'llama' ? 2048 : 32_768),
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
  // transformers ignores the sliding-window settings for Llama.
  if (family !== 'llama') assertNoSlidingWindow(json, layers, context);
  const frequencies = frequenciesOf(json, headSize);
  return { layers, width, heads, keyHeads, headSize, context, epsilon, frequencies, mlpWidth };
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
    frequencies: [],
    mlpWidth,
  };
}

/** Parses a `config.json`. Throws on any setting that Finch's transformer does not implement. */
export function parseModelSpec(json: Json): ModelSpec {
  const family = familyOf(json);
  const sizes = family === 'gpt2' ? gpt2Sizes(json) : llamaSizes(json, family);
  const given = parse({ vocab_size: count, tie_word_embeddings: z.boolean().default(family === 'gpt2') }, json);
  const dtype = json.dtype ?? json.torch_dtype;
  return { family, ...sizes, vocabulary: given.vocab_size, tied: given.tie_word_embeddings, dtype };
}
