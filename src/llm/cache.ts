import { BoundedCache, linear, type Tensor, tf } from '../engine/index.js';
import { type CacheRows, DeviceRows, HostRows } from './cache-rows.js';
import type { Adapter } from './lora.js';
import type { Pass, Runtime } from './runtime.js';
import { splitAdapter, Transformer, tracedAdapterOf, writeTokens } from './transformer.js';
import { ROOT, TokenTree } from './tree.js';

const FIRST_CAPACITY = 1024;
/** Smaller on a device, which computes with every row of the cache, filled or not. */
const FIRST_DEVICE_CAPACITY = 128;

const powerOfTwo = (size: number): number => 2 ** Math.ceil(Math.log2(size));

/** The keys, values and last hidden states of a tree of tokens, under one adapter or none. */
export class KeyValueCache {
  tree = new TokenTree();
  /** The nodes before this one have been through the model. */
  computed = 0;
  /** The tables `hidden`, `keys/<layer>` and `values/<layer>`. */
  private readonly rows: CacheRows;
  private adapter: Adapter | undefined;
  private passes = new BoundedCache<Pass>(32);

  constructor(private readonly runtime: Runtime) {
    this.rows = runtime.device ? new DeviceRows(this.widths(), runtime.device) : new HostRows(this.widths());
  }

  /** Whether the cache's device has been cleared since the cache was filled. */
  get isLost(): boolean {
    return this.rows.isLost;
  }

  get bytesPerToken(): number {
    return 4 * Object.values(this.widths()).reduce((total, width) => total + width, 0);
  }

  /**
   * Whether the cache is for this adapter. Weights are replaced and never written to, so comparing identity is enough.
   */
  holds(adapter: Adapter | undefined): boolean {
    return adapter?.weights === this.adapter?.weights;
  }

  /** Forgets every token, and keeps the memory. */
  reset(adapter: Adapter | undefined): void {
    this.adapter = adapter;
    this.passes = new BoundedCache(32);
    this.keepOnly([]);
  }

  /** Runs the model on the nodes that have been added to the tree since the last call. */
  compute(): void {
    const { tree, computed, rows, runtime, adapter } = this;
    if (tree.size === computed) return;
    if (tree.size > rows.capacity) {
      this.passes = new BoundedCache(32);
      rows.grow(Math.max(runtime.device ? FIRST_DEVICE_CAPACITY : FIRST_CAPACITY, powerOfTwo(tree.size)), computed);
    }
    const { capacity, arrays } = rows;
    const size = powerOfTwo(tree.size - computed);
    const pass = this.passes.get(`layers ${size}`, () =>
      runtime.bind(
        JSON.stringify(['layers', size, capacity, adapter?.lora, adapter?.weights.length]),
        (operands) => {
          const traced =
            adapter &&
            tracedAdapterOf(
              adapter.lora,
              splitAdapter(runtime.model, adapter.lora, operands.weights('adapter', [adapter.weights.length])),
            );
          const transformer = new Transformer(runtime.model, operands, traced, size, capacity);
          const outputs: Record<string, Tensor> = { hidden: transformer.forward() };
          for (const name of ['keys', 'values'] as const)
            for (const [layer, tensor] of transformer[name].entries()) outputs[`${name}/${layer}`] = tensor;
          return outputs;
        },
        adapter ? { ...arrays, adapter: adapter.weights } : arrays,
        true,
      ),
    );
    writeTokens(runtime.model, tree, computed, pass.inputs);
    pass.run();
    rows.append(pass.outputs as Record<string, Float32Array>, computed, tree.size - computed);
    this.computed = tree.size;
  }

  /**
   * For each node, the next token's logits, or its probabilities at a temperature. The next call overwrites the result.
   */
  async predict(nodes: readonly number[], temperatures?: readonly number[]): Promise<Float32Array[]> {
    const { config, matrices } = this.runtime.model;
    const { width, vocabulary } = config;
    const size = powerOfTwo(nodes.length);
    const key = `${temperatures ? 'probabilities' : 'logits'} ${size}`;
    const { inputs, outputs, run } = this.passes.get(key, () =>
      this.runtime.bind(key, (operands) => {
        const head = operands.matrix('lm_head', matrices.lm_head);
        const logits = linear(operands.input('hidden', [size, width]), head, operands.input('count', [], 'int32'));
        return { next: temperatures ? tf.softmax(tf.div(logits, operands.input('temperatures', [size, 1]))) : logits };
      }),
    );
    inputs.count[0] = nodes.length;
    if (temperatures) inputs.temperatures.fill(1).set(temperatures);
    this.rows.feed('hidden', nodes, inputs.hidden as Float32Array, run);
    await this.runtime.sync();
    return nodes.map((_, row) => outputs.next.subarray(row * vocabulary, (row + 1) * vocabulary) as Float32Array);
  }

  /** Drops all but the given nodes and their ancestors. Returns their new numbers. */
  keepOnly(nodes: readonly number[]): number[] {
    const { tokens, parents } = this.tree;
    const kept = new Set<number>();
    for (let node of nodes) for (; node !== ROOT && !kept.has(node); node = parents[node]) kept.add(node);
    const moved = new Map([[ROOT, ROOT]]);
    this.tree = new TokenTree();
    const order = [...kept].sort((a, b) => a - b);
    for (const node of order) moved.set(node, this.tree.add(moved.get(parents[node]) as number, tokens[node]));
    this.rows.compact(order);
    this.computed = this.tree.size;
    return nodes.map((node) => moved.get(node) as number);
  }

  private widths(): Record<string, number> {
    const { layers, width, keyHeads, headSize } = this.runtime.model.config;
    const names = Array.from({ length: layers }, (_, layer) => [`keys/${layer}`, `values/${layer}`]).flat();
    return { hidden: width, ...Object.fromEntries(names.map((name) => [name, keyHeads * headSize])) };
  }
}
