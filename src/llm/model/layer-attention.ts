// Which layers have a sliding window, and which have rotary positions, by each family's rule in transformers.
import { count, z } from '../../core/options.js';
import type { Json } from '../../storage/json.js';
import { parse } from './config-keys.js';
import type { Family, LayerAttention } from './data.js';

const KEYS = {
  sliding_window: z.int().nullish(),
  use_sliding_window: z.boolean().nullish(),
  layer_types: z.array(z.enum(['full_attention', 'sliding_attention'])).nullish(),
  max_window_layers: z.int().default(28),
  sliding_window_pattern: count.nullish(),
  no_rope_layers: z.array(z.literal([0, 1])).nullish(),
  no_rope_layer_interval: count.default(4),
};

type Keys = z.output<z.ZodObject<typeof KEYS>>;

/** A layer's entry in one of the config's lists, if the config has that list. */
function entryOf<T>(key: string, list: readonly T[] | null | undefined, layer: number): T | undefined {
  if (list && layer >= list.length)
    throw new Error(`its ${key} has only ${list.length} entries, and needs one a layer`);
  return list?.[layer];
}

/** SmolLM3 has layers without positions (NoPE). Despite its name, `no_rope_layers` has a 1 for each other layer. */
function hasRotary(keys: Keys, family: Family, layer: number): boolean {
  if (family !== 'smollm3') return true;
  return Boolean(entryOf('no_rope_layers', keys.no_rope_layers, layer) ?? (layer + 1) % keys.no_rope_layer_interval);
}

function isSliding(keys: Keys, family: Family, layer: number): boolean {
  const qwen = family === 'qwen2' || family === 'qwen3';
  if (family === 'phi3') return true;
  if (qwen && !keys.use_sliding_window) return false;
  const type = entryOf('layer_types', keys.layer_types, layer);
  if (type) return type === 'sliding_attention';
  if (qwen) return layer >= keys.max_window_layers;
  if (family === 'gemma3_text') return (layer + 1) % (keys.sliding_window_pattern ?? 6) !== 0;
  if (family === 'smollm3') return Boolean(keys.use_sliding_window) && !hasRotary(keys, family, layer);
  return true;
}

export function layerAttentionOf(json: Json, family: Family, layers: number, context: number): LayerAttention[] {
  // transformers ignores all of these settings for Llama.
  const keys = parse(KEYS, family === 'llama' ? {} : json);
  const size = keys.sliding_window ?? context;
  return Array.from({ length: layers }, (_, layer) => {
    const sliding = isSliding(keys, family, layer);
    if (sliding && size < 1) throw new Error(`its sliding_window is ${size}. Supported: a positive number, or null`);
    const window = sliding && size < context ? size : 0;
    if (!hasRotary(keys, family, layer)) return { window };
    return { window, rotary: family === 'gemma3_text' && sliding ? 1 : 0 };
  });
}
