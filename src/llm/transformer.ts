// The forward pass of each supported family, over a flat list of tokens that form a tree.
import {
  attention,
  gelu,
  layerNorm,
  linear,
  type Operands,
  readRow,
  recomputable,
  rmsNorm,
  rotate,
  swiglu,
  type Tensor,
  tf,
  visibility,
} from '../engine/index.js';
import { type Lora, loraOffsets } from './lora.js';
import type { ModelData, Rotary } from './model/data.js';
import { embeddingOf, normalisesHeads } from './model/tensors.js';
import type { TokenTree } from './tree.js';

type Input = Float32Array | Int32Array;

/** An adapter inside a trace. */
interface TracedAdapter {
  scale: number;
  /** Each module's two LoRA factors: a, of shape [inputs, rank], and b, of shape [rank, outputs]. */
  factors: ReadonlyMap<string, readonly Tensor[]>;
}

/** The factors of each module in turn, as views of an adapter's flat weights. */
export function splitAdapter(model: ModelData, lora: Lora, flat: Tensor): Tensor[] {
  const matrix = (offset: number, rows: number, columns: number): Tensor =>
    tf.reshape(tf.slice(flat, offset, rows * columns), [rows, columns]);
  return [...loraOffsets(model, lora).factors.values()].flatMap(({ inputs, outputs, a, b }) => [
    matrix(a, inputs, lora.rank),
    matrix(b, lora.rank, outputs),
  ]);
}

export function tracedAdapterOf({ modules, alpha, rank }: Lora, tensors: readonly Tensor[]): TracedAdapter {
  return { scale: alpha / rank, factors: new Map(modules.map((name, i) => [name, tensors.slice(2 * i, 2 * i + 2)])) };
}

/**
 * Traces the layers for `size` tokens. The input `count` says how many of them are real, and not padding. With a
 * `capacity`, the tokens also attend to up to that many cached tokens, in the weights `keys/<layer>` and
 * `values/<layer>`.
 */
export class Transformer {
  /** The keys and values of the new tokens, by layer. */
  readonly keys: Tensor[] = [];
  readonly values: Tensor[] = [];
  private readonly count: Tensor;
  private readonly parents: Tensor;
  /** Eager attention's mask, for each window that a layer has. */
  private readonly visible: Map<number, Tensor | undefined>;

  constructor(
    private readonly model: ModelData,
    private readonly operands: Operands,
    private readonly adapter: TracedAdapter | undefined,
    private readonly size: number,
    private readonly capacity = 0,
  ) {
    this.count = operands.input('count', [], 'int32');
    this.parents = operands.input('parents', [capacity + size], 'int32');
    const windows = new Set(model.config.attention.map(({ window }) => window));
    this.visible = new Map([...windows].map((window) => [window, visibility(this.parents, size, window)]));
  }

  /** The last hidden states, normalised: [size, width]. */
  forward(): Tensor {
    const { family, layers, width } = this.model.config;
    let x = this.operands.input('embedded', [this.size, width]);
    const layerOf = family === 'gpt2' ? this.gpt2Layer : family === 'gemma3_text' ? this.gemmaLayer : this.llamaLayer;
    for (let layer = 0; layer < layers; layer++) {
      const input = x;
      x = recomputable(() => layerOf.call(this, input, layer));
    }
    return this.norm(family === 'gpt2' ? 'transformer.ln_f' : 'model.norm', x);
  }

  /** A layer of Llama, or of a family that differs from it only inside the attention or the MLP. */
  private llamaLayer(input: Tensor, layer: number): Tensor {
    const prefix = `model.layers.${layer}`;
    const x = tf.add(input, this.selfAttention(layer, this.norm(`${prefix}.input_layernorm`, input)));
    return tf.add(x, this.gatedMlp(`${prefix}.mlp`, this.norm(`${prefix}.post_attention_layernorm`, x)));
  }

  /** Gemma normalises the result of each half of a layer, as well as its input. */
  private gemmaLayer(input: Tensor, layer: number): Tensor {
    const prefix = `model.layers.${layer}`;
    const attended = this.selfAttention(layer, this.norm(`${prefix}.input_layernorm`, input));
    const x = tf.add(input, this.norm(`${prefix}.post_attention_layernorm`, attended));
    const inner = this.gatedMlp(`${prefix}.mlp`, this.norm(`${prefix}.pre_feedforward_layernorm`, x));
    return tf.add(x, this.norm(`${prefix}.post_feedforward_layernorm`, inner));
  }

  private selfAttention(layer: number, x: Tensor): Tensor {
    const { family, heads, keyHeads, headSize, queryScale } = this.model.config;
    const prefix = `model.layers.${layer}.self_attn`;
    const widths = [heads, keyHeads, keyHeads].map((count) => count * headSize);
    const fused = family === 'phi3' ? tf.split(this.project(`${prefix}.qkv_proj`, x), widths, 1) : undefined;
    const [q, k, v] = ['q', 'k', 'v'].map((part, i) => {
      const split = this.heads(fused?.[i] ?? this.project(`${prefix}.${part}_proj`, x));
      if (part === 'v') return split;
      return this.rotated(layer, normalisesHeads(family) ? this.norm(`${prefix}.${part}_norm`, split) : split);
    });
    return this.project(`${prefix}.o_proj`, this.attend(layer, queryScale === 1 ? q : tf.mul(q, queryScale), k, v));
  }

  private rotated(layer: number, x: Tensor): Tensor {
    const { headSize, rotaries, attention: layers } = this.model.config;
    const { rotary } = layers[layer];
    if (rotary === undefined) return x;
    const pairs = rotaries[rotary].frequencies.length;
    const [cos, sin] = ['cos', 'sin'].map((name) => this.operands.input(`${name}/${rotary}`, [this.size, pairs]));
    if (2 * pairs === headSize) return rotate(x, cos, sin);
    const [first, rest] = tf.split(x, [2 * pairs, headSize - 2 * pairs], 2);
    return tf.concat([rotate(first, cos, sin), rest], 2);
  }

  private gatedMlp(prefix: string, x: Tensor): Tensor {
    const { family } = this.model.config;
    const [gate, up] =
      family === 'phi3'
        ? tf.split(this.project(`${prefix}.gate_up_proj`, x), 2, 1)
        : ['gate', 'up'].map((name) => this.project(`${prefix}.${name}_proj`, x));
    return this.project(`${prefix}.down_proj`, family === 'gemma3_text' ? tf.mul(gelu(gate), up) : swiglu(gate, up));
  }

  private gpt2Layer(input: Tensor, layer: number): Tensor {
    const prefix = `transformer.h.${layer}`;
    const joined = this.project(`${prefix}.attn.c_attn`, this.norm(`${prefix}.ln_1`, input));
    const [q, k, v] = tf.split(joined, 3, 1).map((part) => this.heads(part));
    const x = tf.add(input, this.project(`${prefix}.attn.c_proj`, this.attend(layer, q, k, v)));
    const inner = gelu(this.project(`${prefix}.mlp.c_fc`, this.norm(`${prefix}.ln_2`, x)));
    return tf.add(x, this.project(`${prefix}.mlp.c_proj`, inner));
  }

  private attend(layer: number, q: Tensor, k: Tensor, v: Tensor): Tensor {
    const { operands, capacity, size, count, parents } = this;
    const { window } = this.model.config.attention[layer];
    const visible = this.visible.get(window);
    this.keys.push(k);
    this.values.push(v);
    const cached = (name: string): Tensor => operands.weights(`${name}/${layer}`, [capacity, ...k.shape.slice(1)]);
    const past = capacity > 0 ? { keys: cached('keys'), values: cached('values') } : undefined;
    return tf.reshape(attention(q, k, v, { parents, count, past, window, visible }), [size, -1]);
  }

  private project(name: string, x: Tensor): Tensor {
    const { model, operands, adapter } = this;
    let y = linear(x, operands.matrix(name, model.matrices[name]), this.count);
    if (model.vectors[`${name}.bias`]) y = tf.add(y, this.vector(`${name}.bias`));
    const factors = adapter?.factors.get(name);
    if (!adapter || !factors) return y;
    return tf.add(y, tf.matMul(tf.mul(tf.matMul(x, factors[0]), adapter.scale), factors[1]));
  }

  private norm(name: string, x: Tensor): Tensor {
    const { family, epsilon } = this.model.config;
    const weight = this.vector(`${name}.weight`);
    if (family === 'gpt2') return layerNorm(x, weight, this.vector(`${name}.bias`), epsilon);
    // Gemma stores how far each weight is from 1.
    return rmsNorm(x, family === 'gemma3_text' ? tf.add(weight, 1) : weight, epsilon);
  }

  private heads(x: Tensor): Tensor {
    return tf.reshape(x, [this.size, -1, this.model.config.headSize]);
  }

  private vector(name: string): Tensor {
    return this.operands.weights(name, [this.model.vectors[name].length]);
  }
}

/** Writes a `Transformer`'s inputs for the nodes of a tree from `first` on. Earlier nodes are in the cache. */
export function writeTokens(model: ModelData, tree: TokenTree, first: number, inputs: Record<string, Input>): void {
  const { family, width, rotaries } = model.config;
  const { parents, count } = inputs;
  const embedded = inputs.embedded as Float32Array;
  const capacity = parents.length - embedded.length / width;
  const table = model.matrices[embeddingOf(family)];
  const positionEmbedding = new Float32Array(width);
  count[0] = tree.size - first;
  // What an earlier run left in the padding could be non-finite, and would then spoil the sums over all rows.
  embedded.fill(0, count[0] * width);
  parents.fill(-1, capacity);
  for (let node = 0; node < first; node++) parents[node] = tree.parents[node];
  for (let row = 0; row < count[0]; row++) {
    const parent = tree.parents[first + row];
    const position = tree.positions[first + row];
    parents[capacity + row] = parent < first ? parent : capacity + parent - first;
    readRow(table, tree.tokens[first + row], embedded, row * width);
    if (family === 'gpt2') {
      readRow(model.matrices['transformer.wpe'], position, positionEmbedding, 0);
      for (let i = 0; i < width; i++) embedded[row * width + i] += positionEmbedding[i];
    }
    if (family === 'gemma3_text')
      for (let i = 0; i < width; i++) embedded[row * width + i] *= Math.fround(Math.sqrt(width));
  }
  for (const [index, rotary] of rotaries.entries()) {
    // An embedding that no layer uses has no inputs.
    if (inputs[`cos/${index}`]) writeAngles(rotary, tree, first, inputs[`cos/${index}`], inputs[`sin/${index}`]);
  }
}

function writeAngles(rotary: Rotary, tree: TokenTree, first: number, cos: Input, sin: Input): void {
  const { scale, frequencies: short, longFrequencies = short } = rotary;
  for (const [row, position] of tree.positions.slice(first).entries()) {
    const frequencies = tree.long[first + row] ? longFrequencies : short;
    for (let i = 0; i < frequencies.length; i++) {
      // The angle is rounded as transformers rounds it, which matters at late positions.
      const angle = Math.fround(position * frequencies[i]);
      cos[row * frequencies.length + i] = scale * Math.cos(angle);
      sin[row * frequencies.length + i] = scale * Math.sin(angle);
    }
  }
}
