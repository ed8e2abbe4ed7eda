import type { ModelSpec } from './config.js';
import type { Family } from './data.js';

export const HEAD = 'lm_head';

/** The prefix of every module's name but the head's. A checkpoint of the base model, without a head, omits it. */
export const prefixOf = (family: Family): string => (family === 'gpt2' ? 'transformer.' : 'model.');

export const embeddingOf = (family: Family): string => (family === 'gpt2' ? 'transformer.wte' : 'model.embed_tokens');

/** GPT-2's projections are Conv1D modules, whose files hold [inputs, outputs]. */
export const isConv1d = (module: string): boolean => module.startsWith('transformer.h.');

interface ExpectedTensor {
  /** The shape as the file stores it. */
  shape: number[];
  optional?: boolean;
}

/** The tensors of a model, by their full names. */
export function expectedTensors(spec: ModelSpec): Map<string, ExpectedTensor> {
  const { family, layers, width, mlpWidth, heads, keyHeads, headSize, vocabulary, context } = spec;
  const gpt2 = family === 'gpt2';
  const tensors = new Map<string, ExpectedTensor>();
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
      const prefix = `transformer.h.${i}`;
      norm(`${prefix}.ln_1`);
      linear(`${prefix}.attn.c_attn`, 3 * width, width);
      linear(`${prefix}.attn.c_proj`, width, width);
      norm(`${prefix}.ln_2`);
      linear(`${prefix}.mlp.c_fc`, mlpWidth, width);
      linear(`${prefix}.mlp.c_proj`, width, mlpWidth);
      continue;
    }
    const prefix = `model.layers.${i}`;
    norm(`${prefix}.input_layernorm`);
    linear(`${prefix}.self_attn.q_proj`, heads * headSize, width, family === 'qwen2');
    for (const name of 'kv') linear(`${prefix}.self_attn.${name}_proj`, keyHeads * headSize, width, family === 'qwen2');
    linear(`${prefix}.self_attn.o_proj`, width, heads * headSize);
    if (family === 'qwen3') for (const name of 'qk') norm(`${prefix}.self_attn.${name}_norm`, headSize);
    norm(`${prefix}.post_attention_layernorm`);
    for (const name of ['gate', 'up']) linear(`${prefix}.mlp.${name}_proj`, mlpWidth, width);
    linear(`${prefix}.mlp.down_proj`, width, mlpWidth);
  }
  norm(gpt2 ? 'transformer.ln_f' : 'model.norm');
  tensors.set(`${HEAD}.weight`, { shape: [vocabulary, width], optional: spec.tied });
  return tensors;
}
