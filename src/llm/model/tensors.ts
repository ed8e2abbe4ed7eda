import type { Architecture } from './config.js';
import type { Family } from './data.js';

export const HEAD = 'lm_head';

/** The start of the name of every module but the head. A checkpoint of the body alone leaves it out. */
export const prefixOf = (family: Family): string => (family === 'gpt2' ? 'transformer.' : 'model.');

export const embeddingOf = (family: Family): string => (family === 'gpt2' ? 'transformer.wte' : 'model.embed_tokens');

/** GPT-2's projections are Conv1D modules, whose files hold [inputs, outputs]. */
export const isConv1d = (module: string): boolean => module.startsWith('transformer.h.');

interface Expected {
  /** As the file has it. */
  shape: number[];
  optional?: boolean;
}

/** The tensors of a model, by their full names. */
export function expectedTensors(architecture: Architecture): Map<string, Expected> {
  const { family, layers, width, inner, heads, keyHeads, headSize, vocabulary, context } = architecture;
  const gpt2 = family === 'gpt2';
  const tensors = new Map<string, Expected>();
  const norm = (name: string, size = width): void => {
    tensors.set(`${name}.weight`, { shape: [size] });
    if (gpt2) tensors.set(`${name}.bias`, { shape: [size] });
  };
  const linear = (name: string, outputs: number, inputs: number, biased = gpt2): void => {
    tensors.set(`${name}.weight`, { shape: gpt2 ? [inputs, outputs] : [outputs, inputs] });
    tensors.set(`${name}.bias`, { shape: [outputs], optional: !biased });
  };

  tensors.set(`${embeddingOf(family)}.weight`, { shape: [vocabulary, width] });
  if (gpt2) tensors.set('transformer.wpe.weight', { shape: [context, width] });
  for (let i = 0; i < layers; i++) {
    if (gpt2) {
      const at = `transformer.h.${i}`;
      norm(`${at}.ln_1`);
      linear(`${at}.attn.c_attn`, 3 * width, width);
      linear(`${at}.attn.c_proj`, width, width);
      norm(`${at}.ln_2`);
      linear(`${at}.mlp.c_fc`, inner, width);
      linear(`${at}.mlp.c_proj`, width, inner);
      continue;
    }
    const at = `model.layers.${i}`;
    norm(`${at}.input_layernorm`);
    linear(`${at}.self_attn.q_proj`, heads * headSize, width, family === 'qwen2');
    for (const name of 'kv') linear(`${at}.self_attn.${name}_proj`, keyHeads * headSize, width, family === 'qwen2');
    linear(`${at}.self_attn.o_proj`, width, heads * headSize);
    if (family === 'qwen3') for (const name of 'qk') norm(`${at}.self_attn.${name}_norm`, headSize);
    norm(`${at}.post_attention_layernorm`);
    for (const name of ['gate', 'up']) linear(`${at}.mlp.${name}_proj`, inner, width);
    linear(`${at}.mlp.down_proj`, width, inner);
  }
  norm(gpt2 ? 'transformer.ln_f' : 'model.norm');
  tensors.set(`${HEAD}.weight`, { shape: [vocabulary, width], optional: architecture.tied });
  return tensors;
}
