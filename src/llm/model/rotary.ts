// The rotary position embeddings (RoPE) that a `config.json` describes, in the keys of transformers 4 or 5.
import { count, z } from '../../core/options.js';
import type { Json } from '../../storage/json.js';
import { assertSupported, parse, positive, settings } from './config-keys.js';
import type { Family, ModelConfig, Rotary } from './data.js';

// Values are rounded wherever PyTorch rounds them, since a token's position multiplies any difference.
const { fround } = Math;

type ParsedRotary = Rotary & { shortContext?: number };

function llama3Frequencies(rope: Json, unscaled: number[], factor: number): number[] {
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

/** LongRoPE divides each frequency by a factor of its own: a short one, or a long one past the original context. */
function longRope(rope: Json, periods: number[], context: number): ParsedRotary {
  const given = parse(
    {
      short_factor: z.array(positive),
      long_factor: z.array(positive),
      original_max_position_embeddings: count.min(2),
      factor: positive.nullish(),
      attention_factor: positive.nullish(),
    },
    rope,
  );
  const [frequencies, longFrequencies] = (['short_factor', 'long_factor'] as const).map((key) => {
    if (given[key].length !== periods.length)
      throw new Error(`its ${key} has ${given[key].length} numbers, and its heads rotate ${periods.length} pairs`);
    return periods.map((period, i) => fround(1 / fround(fround(given[key][i]) * period)));
  });
  const shortContext = given.original_max_position_embeddings;
  const extension = Math.max(1, given.factor ?? context / shortContext);
  const scale = fround(given.attention_factor ?? Math.sqrt(1 + Math.log(extension) / Math.log(shortContext)));
  return { frequencies, longFrequencies, scale, shortContext };
}

/** One embedding, from the config's own keys and the `nested` settings that override them. */
function rotaryOf(json: Json, nested: Json, family: Family, headSize: number, context: number): ParsedRotary {
  const rope: Json = { original_max_position_embeddings: context, ...json, ...nested };
  rope.rope_type = nested.rope_type ?? nested.type ?? 'default';
  // Early Phi-3 configs have two other names for LongRoPE.
  if (family === 'phi3' && (rope.rope_type === 'su' || rope.rope_type === 'yarn')) rope.rope_type = 'longrope';
  assertSupported(rope, 'rope_type', 'default', 'linear', 'llama3', ...(family === 'gemma3_text' ? [] : ['longrope']));
  assertSupported(rope, 'rope_interleaved', false);
  if (family !== 'phi3') assertSupported(rope, 'partial_rotary_factor', 1);
  const given = parse({ rope_theta: positive.default(10_000), partial_rotary_factor: positive.max(1).nullish() }, rope);
  const size = Math.floor(headSize * (given.partial_rotary_factor ?? 1));
  if (size === 0 || size % 2 !== 0)
    throw new Error(`it rotates ${size} of each head's ${headSize} values, and rotary positions need pairs`);

  const periods = Array.from({ length: size / 2 }, (_, i) => fround(given.rope_theta ** fround((2 * i) / size)));
  if (rope.rope_type === 'longrope') {
    // As in transformers, the config's own key wins over the nested one here.
    const original = json.original_max_position_embeddings ?? rope.original_max_position_embeddings;
    return longRope({ ...rope, original_max_position_embeddings: original }, periods, context);
  }
  const unscaled = periods.map((period) => fround(1 / period));
  if (rope.rope_type === 'default') return { frequencies: unscaled, scale: 1 };
  const { factor } = parse({ factor: positive }, rope);
  const frequencies =
    rope.rope_type === 'linear'
      ? unscaled.map((frequency) => fround(frequency / factor))
      : llama3Frequencies(rope, unscaled, factor);
  return { frequencies, scale: 1 };
}

/** The nested settings of each embedding. Gemma 3 has those of its full layers, then those of its sliding layers. */
function nestedSettings(json: Json, family: Family): Json[] {
  const given = parse({ rope_scaling: settings.nullish(), rope_parameters: settings.nullish() }, json);
  if (family !== 'gemma3_text') {
    const nested = given.rope_scaling ?? given.rope_parameters ?? {};
    if (nested.full_attention) throw new Error('its rope_parameters differ by layer type, which only Gemma 3 may have');
    return [nested];
  }
  const types = z.strictObject({ full_attention: settings.nullish(), sliding_attention: settings.nullish() });
  const byType = parse({ rope_parameters: types.nullish() }, json).rope_parameters;
  return [
    { ...byType?.full_attention, ...given.rope_scaling },
    { rope_theta: json.rope_local_base_freq, ...byType?.sliding_attention },
  ];
}

export function rotariesOf(
  json: Json,
  family: Family,
  headSize: number,
  context: number,
): Pick<ModelConfig, 'rotaries' | 'shortContext'> {
  const all = nestedSettings(json, family).map((nested) => rotaryOf(json, nested, family, headSize, context));
  return { rotaries: all.map(({ shortContext, ...rotary }) => rotary), shortContext: all[0].shortContext ?? Infinity };
}
