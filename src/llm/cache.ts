import {
  BoundedCache,
  type Draw,
  type Drawn,
  linear,
  type Operands,
  type TablePair,
  type Tensor,
  tf,
} from '../engine/index.js';
import type { Adapter } from './lora.js';
import type { Pass, Runtime } from './runtime.js';
import { chooseToken } from './sampling.js';
import { splitAdapter, Transformer, tracedAdapterOf, writeTokens } from './transformer.js';
import { ROOT, TokenTree } from './tree.js';

const FIRST_CAPACITY = 1024;
/** Smaller under TF.js, which computes with every row of the cache, filled or not. */
const FIRST_EAGER_CAPACITY = 128;

const powerOfTwo = (size: number): number => 2 ** Math.ceil(Math.log2(size));
const firstRows = (count: number): Int32Array => new Int32Array(count).map((_, row) => row);

/** The keys, values and last hidden states of a tree of tokens, under one adapter or none. */
export class KeyValueCache {
  tree = new TokenTree();
  /** The nodes before this one have been through the model. */
  computed = 0;
  /** The width of each table: `hidden`, `keys/<layer>` and `values/<layer>`. */
  private readonly widths: Record<string, number>;
  /** The tables, with a row for each token. They live on the device, and rows past `computed` may hold anything. */
  private tables: Record<string, Float32Array> = {};
  private capacity = 0;
  private adapter: Adapter | undefined;
  private passes = new BoundedCache<Pass>(32);

  constructor(private readonly runtime: Runtime) {
    const { layers, width, keyHeads, headSize } = runtime.model.config;
    const names = Array.from({ length: layers }, (_, layer) => [`keys/${layer}`, `values/${layer}`]).flat();
    this.widths = { hidden: width, ...Object.fromEntries(names.map((name) => [name, keyHeads * headSize])) };
  }

  /** Whether the cache's device has been cleared since the cache was filled. */
  get isLost(): boolean {
    return Object.values(this.tables).some((table) => !this.runtime.device.holds(table));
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
    const { tree, computed, runtime, adapter } = this;
    if (tree.size === computed) return;
    if (tree.size > this.capacity) this.grow();
    const { capacity, tables } = this;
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
        adapter ? { ...tables, adapter: adapter.weights } : tables,
        true,
      ),
    );
    writeTokens(runtime.model, tree, computed, pass.inputs);
    pass.run();
    runtime.device.copyRows(this.pairsFrom(pass.outputs), firstRows(tree.size - computed), computed);
    runtime.device.release(Object.values(pass.outputs));
    this.computed = tree.size;
  }

  /** For each node, the next token's logits. The next call overwrites the result. */
  async logits(nodes: readonly number[]): Promise<Float32Array[]> {
    const next = this.predict(nodes, undefined, false);
    await this.runtime.sync();
    return nodes.map((_, row) => this.rowOf(next, row));
  }

  /** Chooses tokens. A draw's `row` is the index of its node, and of that node's temperature. */
  async sample(nodes: readonly number[], temperatures: readonly number[], draws: readonly Draw[]): Promise<Drawn[]> {
    const { device, model } = this.runtime;
    const { vocabulary, endTokens } = model.config;
    const next = this.predict(nodes, temperatures, device.sample !== undefined);
    const drawn = device.sample?.(next, vocabulary, draws, endTokens);
    device.release([next]);
    if (drawn) return drawn;
    await this.runtime.sync();
    return draws.map(({ row, topK, topP, bans, uniform }) => {
      const probabilities = this.rowOf(next, row);
      if (Number.isNaN(probabilities[0])) return { token: 0, probability: Number.NaN };
      const token = chooseToken(probabilities, { topK, topP, banned: bans ? endTokens : [] }, uniform);
      return { token, probability: probabilities[token] };
    });
  }

  /** Drops all but the given nodes and their ancestors. Returns their new numbers. */
  keepOnly(nodes: readonly number[]): number[] {
    const { tokens, parents, long } = this.tree;
    const kept = new Set<number>();
    for (let node of nodes) for (; node !== ROOT && !kept.has(node); node = parents[node]) kept.add(node);
    const moved = new Map([[ROOT, ROOT]]);
    this.tree = new TokenTree();
    const order = [...kept].sort((a, b) => a - b);
    for (const node of order)
      moved.set(node, this.tree.add(moved.get(parents[node]) as number, tokens[node], long[node]));
    this.runtime.device.copyRows(this.pairsFrom(this.tables), order, 0);
    this.computed = this.tree.size;
    return nodes.map((node) => moved.get(node) as number);
  }

  /** Queues the pass that gives each node's logits, or its probabilities at a temperature. Returns their array. */
  private predict(nodes: readonly number[], temperatures: readonly number[] | undefined, keeps: boolean): Float32Array {
    const { model, device } = this.runtime;
    const { width } = model.config;
    const size = powerOfTwo(nodes.length);
    const key = `${temperatures ? 'probabilities' : 'logits'} ${size}`;
    const build = (operands: Operands): Record<string, Tensor> => {
      const head = operands.matrix('lm_head', model.matrices.lm_head);
      const logits = linear(operands.input('hidden', [size, width]), head, operands.input('count', [], 'int32'));
      return { next: temperatures ? tf.softmax(tf.div(logits, operands.input('temperatures', [size, 1]))) : logits };
    };
    const { inputs, outputs, run } = this.passes.get(key, () => this.runtime.bind(key, build, {}, keeps));
    inputs.count[0] = nodes.length;
    if (temperatures) inputs.temperatures.fill(1).set(temperatures);
    // The spare rows repeat node 0, so that the whole input is written on the device and none of it is sent there.
    const rows = new Int32Array(size);
    rows.set(nodes);
    device.copyRows([{ to: inputs.hidden as Float32Array, from: this.tables.hidden, width }], rows, 0);
    run();
    device.release([inputs.hidden]);
    return outputs.next as Float32Array;
  }

  private rowOf(next: Float32Array, row: number): Float32Array {
    const { vocabulary } = this.runtime.model.config;
    return next.subarray(row * vocabulary, (row + 1) * vocabulary);
  }

  private pairsFrom(sources: Pass['outputs']): TablePair[] {
    return Object.entries(this.tables).map(([name, to]) => ({
      to,
      from: sources[name] as Float32Array,
      width: this.widths[name],
    }));
  }

  private grow(): void {
    const { device } = this.runtime;
    const before = this.tables;
    this.capacity = Math.max(
      device.kind === 'tfjs' ? FIRST_EAGER_CAPACITY : FIRST_CAPACITY,
      powerOfTwo(this.tree.size),
    );
    this.passes = new BoundedCache(32);
    this.tables = Object.fromEntries(
      Object.entries(this.widths).map(([name, width]) => [name, device.allocate(this.capacity * width)]),
    );
    device.copyRows(this.pairsFrom(before), firstRows(this.computed), 0);
    device.release(Object.values(before));
  }
}
