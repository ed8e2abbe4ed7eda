import type { ModelSpec } from './config.js';
import type { Family, ModelConfig } from './data.js';

export const HEAD = 'lm_head';

/** The prefix of every module's name but the head's. A checkpoint of the base model, without a head, omits it. */
const prefixOf = (family: Family): string => (family === 'gpt2' ? 'transformer.' : 'model.');

export const embeddingOf = (family: Family): string => (family === 'gpt2' ? 'transformer.wte' : 'model.embed_tokens');

/** GPT-2's projections are Conv1D modules, whose files hold [inputs, outputs]. */
export const isConv1d = (module: string): boolean => module.startsWith('transformer.h.');

/** Whether a family normalises each head's query and key. */
export const normalisesHeads = (family: Family): boolean => family === 'qwen3' || family === 'gemma3_text';

/** Whether a tensor belongs to the part of a multimodal checkpoint that only images pass through. */
export const isVisionTensor = (name: string): boolean => /(^|\.)(vision_tower|multi_modal_projector)\./.test(name);

/**
 * The full names that a stored name may stand for. A base model's checkpoint omits the prefix, and a multimodal one
 * nests the text model under `language_model`, in a way that differs between versions of transformers.
 */
export function fullNamesOf(stored: string, family: Family): string[] {
  const name = stored.replace(/^(model\.)?language_model\./, '');
  return [name, prefixOf(family) + name];
}

/** A module's name in the model that transformers builds from the checkpoint, by which PEFT finds it. */
export function peftNameOf({ multimodal }: ModelConfig, module: string): string {
  return multimodal ? module.replace(/^model\./, 'model.language_model.') : module;
}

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
    if (family === 'phi3') {
      linear(`${prefix}.self_attn.qkv_proj`, (heads + 2 * keyHeads) * headSize, width);
    } else {
      for (const name of 'qkv')
        linear(
          `${prefix}.self_attn.${name}_proj`,
          (name === 'q' ? heads : keyHeads) * headSize,
          width,
          family === 'qwen2',
        );
    }
    linear(`${prefix}.self_attn.o_proj`, width, heads * headSize);
    if (normalisesHeads(family)) for (const name of 'qk') norm(`${prefix}.self_attn.${name}_norm`, headSize);
    norm(`${prefix}.post_attention_layernorm`);
    if (family === 'gemma3_text') for (const name of ['pre', 'post']) norm(`${prefix}.${name}_feedforward_layernorm`);
    if (family === 'phi3') linear(`${prefix}.mlp.gate_up_proj`, 2 * mlpWidth, width);
    else for (const name of ['gate', 'up']) linear(`${prefix}.mlp.${name}_proj`, mlpWidth, width);
    linear(`${prefix}.mlp.down_proj`, width, mlpWidth);
  }
  norm(gpt2 ? 'transformer.ln_f' : 'model.norm');
  tensors.set(`${HEAD}.weight`, { shape: [vocabulary, width], optional: spec.tied });
  return tensors;
}
