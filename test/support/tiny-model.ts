import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stream } from '#src/core/random.js';

const SPECIAL = ['<unk>', '<end>', '<system>', '<user>', '<assistant>', '<tool>'];
const MERGES = ['a b', 't h', 'th e'];
/** By id. */
export const TINY_TOKENS = [
  ...SPECIAL,
  ...'0123456789abcdefghijklmnopqrstuvwxyz \n.,?!:+-*/=()<>{}"',
  ...MERGES.map((merge) => merge.replace(' ', '')),
];
export const TINY_END = TINY_TOKENS.indexOf('<end>');

const TEMPLATE =
  "{% for message in messages %}<{{ message['role'] }}>{{ message['content'] }}<end>{% endfor %}" +
  '{% if add_generation_prompt %}<assistant>{% endif %}';

/** A random unit vector cannot have a logit above this times √width, so at 1 no token could get near certainty. */
const LOGIT_DEVIATION = 1.5;

export const writeJson = (folder, name, value) => writeFileSync(join(folder, name), JSON.stringify(value));

function writeTokenizer(folder, chatTemplate) {
  const flags = { single_word: false, lstrip: false, rstrip: false, normalized: false, special: true };
  const vocab = Object.fromEntries(TINY_TOKENS.map((token, id) => [token, id]));
  writeJson(folder, 'tokenizer.json', {
    version: '1.0',
    added_tokens: SPECIAL.map((content, id) => ({ id, content, ...flags })),
    normalizer: null,
    pre_tokenizer: null,
    post_processor: null,
    decoder: { type: 'Fuse' },
    model: { type: 'BPE', unk_token: '<unk>', vocab, merges: MERGES },
  });
  writeJson(folder, 'tokenizer_config.json', {
    tokenizer_class: 'PreTrainedTokenizerFast',
    unk_token: '<unk>',
    eos_token: '<end>',
    pad_token: '<end>',
    chat_template: chatTemplate === true ? TEMPLATE : chatTemplate || undefined,
  });
}

const CLASS_NAMES = { smollm3: 'SmolLM3', gemma3_text: 'Gemma3' };
/** What sets each family apart, at sizes that a short text goes past. */
const FEATURES = {
  mistral: { sliding_window: 5 },
  smollm3: { no_rope_layer_interval: 2, pad_token_id: null },
  phi3: { sliding_window: 5, partial_rotary_factor: 0.75, pad_token_id: null },
  gemma3_text: { sliding_window: 5, sliding_window_pattern: 2, head_dim: 16, query_pre_attn_scalar: 12 },
};

function configOf({ family, width, layers, context }) {
  if (family === 'gpt2') {
    const sizes = { n_embd: width, n_layer: layers, n_head: 4, n_positions: context };
    return { architectures: ['GPT2LMHeadModel'], ...sizes, attn_pdrop: 0, embd_pdrop: 0, resid_pdrop: 0 };
  }
  return {
    architectures: [`${CLASS_NAMES[family] ?? family[0].toUpperCase() + family.slice(1)}ForCausalLM`],
    hidden_size: width,
    intermediate_size: 2 * width,
    num_hidden_layers: layers,
    num_attention_heads: 4,
    num_key_value_heads: 2,
    // As in the real Qwen3, the heads together are wider than the model.
    head_dim: family === 'qwen3' ? width / 2 : undefined,
    max_position_embeddings: context,
    rms_norm_eps: 1e-5,
    rope_theta: 10000,
    ...FEATURES[family],
  };
}

function tensorsOf(config, random) {
  const gpt2 = config.model_type === 'gpt2';
  const [phi, gemma] = ['phi3', 'gemma3_text'].map((type) => config.model_type === type);
  const width = config.n_embd ?? config.hidden_size;
  const tensors = new Map();
  const add = (name, shape, deviation, mean = 0) => {
    const length = shape.reduce((product, side) => product * side);
    tensors.set(name, { shape, values: Float32Array.from({ length }, () => mean + deviation * random.normal()) });
  };
  const norm = (name, size = width) => {
    add(`${name}.weight`, [size], 0.1, gemma ? 0 : 1);
    if (gpt2) add(`${name}.bias`, [size], 0.02);
  };
  const linear = (name, inputs, outputs, bias) => {
    add(`${name}.weight`, gpt2 ? [inputs, outputs] : [outputs, inputs], 1 / Math.sqrt(inputs));
    if (bias) add(`${name}.bias`, [outputs], 0.1);
  };

  add(gpt2 ? 'transformer.wte.weight' : 'model.embed_tokens.weight', [config.vocab_size, width], 1);
  if (gpt2) add('transformer.wpe.weight', [config.n_positions, width], 0.5);
  for (let i = 0; i < (config.n_layer ?? config.num_hidden_layers); i++) {
    const at = gpt2 ? `transformer.h.${i}` : `model.layers.${i}`;
    for (const name of gpt2 ? ['ln_1', 'ln_2'] : ['input_layernorm', 'post_attention_layernorm']) norm(`${at}.${name}`);
    const inner = config.intermediate_size ?? config.n_inner ?? 4 * width;
    if (gpt2) {
      linear(`${at}.attn.c_attn`, width, 3 * width, true);
      linear(`${at}.attn.c_proj`, width, width, true);
      linear(`${at}.mlp.c_fc`, width, inner, true);
      linear(`${at}.mlp.c_proj`, inner, width, true);
      continue;
    }
    const { num_attention_heads: heads, num_key_value_heads: keyHeads, head_dim: size = width / heads } = config;
    const bias = config.attention_bias || config.model_type === 'qwen2';
    const projections = phi ? { qkv: heads + 2 * keyHeads } : { q: heads, k: keyHeads, v: keyHeads };
    for (const [name, count] of Object.entries(projections))
      linear(`${at}.self_attn.${name}_proj`, width, count * size, bias);
    linear(`${at}.self_attn.o_proj`, heads * size, width, config.attention_bias);
    if (gemma || config.model_type === 'qwen3') for (const name of 'qk') norm(`${at}.self_attn.${name}_norm`, size);
    if (gemma) for (const name of ['pre', 'post']) norm(`${at}.${name}_feedforward_layernorm`);
    for (const name of phi ? ['gate_up'] : ['gate', 'up'])
      linear(`${at}.mlp.${name}_proj`, width, phi ? 2 * inner : inner, config.mlp_bias);
    linear(`${at}.mlp.down_proj`, inner, width, config.mlp_bias);
  }
  const last = gpt2 ? 'transformer.ln_f' : 'model.norm';
  norm(last);
  // The signs alternate so that a tied model does not just repeat its last token.
  const { values } = tensors.get(`${last}.weight`);
  const offset = gemma ? 1 : 0;
  for (let i = 0; i < width; i++)
    values[i] = (values[i] + offset) * (((-1) ** i * LOGIT_DEVIATION) / Math.sqrt(width)) - offset;
  if (!config.tie_word_embeddings) add('lm_head.weight', [config.vocab_size, width], 1);
  return tensors;
}

function halfBits(value) {
  const exponent = Math.max(-14, Math.floor(Math.log2(Math.abs(value))));
  return (value < 0 ? 0x8000 : 0) + ((exponent + 14) << 10) + Math.round(Math.abs(value) * 2 ** (10 - exponent));
}

const ENCODERS = {
  F16: (values) => Uint16Array.from(values, halfBits),
  BF16: (values) => Uint16Array.from(new Uint32Array(values.buffer), (bits) => bits >>> 16),
  F64: (values) => Float64Array.from(values),
};

/** Writes `[name, { shape, values, dtype? }]` entries as a safetensors file. */
export function writeTensors(path, tensors, fileDtype = 'F32') {
  const header = { __metadata__: { format: 'pt' } };
  let end = 0;
  const parts = [...tensors].map(([name, { shape, values, dtype = fileDtype }]) => {
    const bytes = Buffer.from((ENCODERS[dtype]?.(values) ?? values).buffer);
    header[name] = { dtype, shape, data_offsets: [end, end + bytes.length] };
    end += bytes.length;
    return bytes;
  });
  const json = Buffer.from(JSON.stringify(header));
  writeFileSync(path, Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(json.length)).buffer), json, ...parts]));
}

/**
 * Writes a small random model that transformers can load too, and returns its folder. A chat reads
 * `<user>text<end><assistant>`. `config` is laid over config.json, and `edit` may change the map of tensors.
 */
export function writeTinyModel(folder, options = {}) {
  const { family = 'llama', seed = 1, dtype = 'F32', shards = 1, width = 32, layers = 2, context = 256 } = options;
  const { tied = family === 'gpt2', chatTemplate = true, edit } = options;
  const config = {
    model_type: family,
    ...configOf({ family, width, layers, context }),
    vocab_size: TINY_TOKENS.length,
    tie_word_embeddings: tied,
    bos_token_id: null,
    eos_token_id: TINY_END,
    dtype: { F16: 'float16', BF16: 'bfloat16' }[dtype] ?? 'float32',
    ...options.config,
  };
  mkdirSync(folder, { recursive: true });
  writeJson(folder, 'config.json', config);
  writeTokenizer(folder, chatTemplate);

  const tensors = tensorsOf(config, stream(seed, 'tiny model'));
  edit?.(tensors);
  const padded = (number) => String(number).padStart(5, '0');
  const fileOf = (i) => `model${shards > 1 ? `-${padded((i % shards) + 1)}-of-${padded(shards)}` : ''}.safetensors`;
  for (let shard = 0; shard < shards; shard++) {
    const part = [...tensors].filter((_, i) => i % shards === shard);
    writeTensors(join(folder, fileOf(shard)), part, dtype);
  }
  const weight_map = Object.fromEntries([...tensors.keys()].map((name, i) => [name, fileOf(i)]));
  if (shards > 1) writeJson(folder, 'model.safetensors.index.json', { metadata: {}, weight_map });
  return folder;
}
