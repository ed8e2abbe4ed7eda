const BLOCK = 32;

/** Read-only weights that many trees start from, with the sum of each block of them. */
interface BaseWeights {
  weights: Float32Array;
  sums: Float64Array;
}

function blockSum(weights: Float32Array, block: number): number {
  let sum = 0;
  for (let i = block * BLOCK, end = Math.min(i + BLOCK, weights.length); i < end; i++) sum += weights[i];
  return sum;
}

/** The sums for `BaseWeights`, over the first `length` weights. */
export function blockSums(weights: Float32Array, length: number): Float64Array {
  const sums = new Float64Array(Math.ceil(length / BLOCK));
  for (let block = 0; block < sums.length; block++) sums[block] = blockSum(weights, block);
  return sums;
}

/**
 * A sum tree, from which an index is drawn in proportion to its weight in logarithmic time. Its leaves are blocks of
 * weights. A block of the base is copied only when it is changed, so making a tree costs far less than reading every
 * weight.
 */
export class SumTree {
  private readonly blocks: number;
  /** Node `i` is the sum of nodes `2i` and `2i + 1`. The second half holds the blocks' sums. */
  private readonly nodes: Float64Array;
  private readonly copies: Float32Array;
  private readonly isCopied: Uint8Array;
  private readonly base: Float32Array;

  constructor(length: number, base?: BaseWeights) {
    this.blocks = Math.ceil(length / BLOCK);
    this.copies = new Float32Array(this.blocks * BLOCK);
    this.isCopied = new Uint8Array(this.blocks);
    this.base = base?.weights ?? new Float32Array(0);
    const nodes = new Float64Array(2 * this.blocks);
    nodes.set(base?.sums ?? [], this.blocks);
    for (let node = this.blocks - 1; node > 0; node--) nodes[node] = nodes[2 * node] + nodes[2 * node + 1];
    this.nodes = nodes;
  }

  get total(): number {
    return this.nodes[1];
  }

  /** The weight of an index, which must have been set or be in the base. */
  get(index: number): number {
    return (this.isCopied[Math.floor(index / BLOCK)] ? this.copies : this.base)[index];
  }

  set(index: number, weight: number): void {
    const { nodes, copies, base } = this;
    const block = Math.floor(index / BLOCK);
    if (!this.isCopied[block]) {
      for (let i = block * BLOCK, end = Math.min(i + BLOCK, base.length); i < end; i++) copies[i] = base[i];
      this.isCopied[block] = 1;
    }
    copies[index] = weight;
    // Sums are recomputed rather than adjusted, so that rounding errors can't accumulate.
    let node = this.blocks + block;
    nodes[node] = blockSum(copies, block);
    for (node >>= 1; node > 0; node >>= 1) nodes[node] = nodes[2 * node] + nodes[2 * node + 1];
  }

  /** The index at which the cumulative weight passes `mass`. It is never an index of weight zero. */
  find(mass: number): number {
    const { nodes, blocks } = this;
    let node = 1;
    let rest = mass;
    while (node < blocks) {
      node *= 2;
      if (rest >= nodes[node] && nodes[node + 1] > 0) rest -= nodes[node++];
    }
    const weights = this.isCopied[node - blocks] ? this.copies : this.base;
    let found = (node - blocks) * BLOCK;
    for (let i = found, end = Math.min(i + BLOCK, weights.length); i < end && rest >= 0; i++) {
      if (weights[i] > 0) found = i;
      rest -= weights[i];
    }
    return found;
  }

  /** The indices of the base whose weight was changed, other than to zero. */
  changed(): number[] {
    const { copies, base } = this;
    const indices: number[] = [];
    for (let block = 0; block < this.blocks; block++) {
      if (!this.isCopied[block]) continue;
      for (let i = block * BLOCK, end = Math.min(i + BLOCK, base.length); i < end; i++) {
        if (copies[i] > 0 && copies[i] !== base[i]) indices.push(i);
      }
    }
    return indices;
  }
}
