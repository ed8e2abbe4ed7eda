const BLOCK = 32;

/** Weights that many trees start from and none changes, with the sum of each block of them. */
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
 * Weights from which an index can be drawn in proportion to its weight, in logarithmic time. The tree is over blocks of
 * weights, and copies a block of its base only to change it, so starting one costs a small share of reading them all.
 */
export class SumTree {
  private readonly blocks: number;
  /** Node `i` is the sum of nodes `2i` and `2i + 1`. The second half holds the blocks' sums. */
  private readonly nodes: Float64Array;
  private readonly own: Float32Array;
  private readonly owned: Uint8Array;
  private readonly base: Float32Array;

  constructor(length: number, base?: BaseWeights) {
    this.blocks = Math.ceil(length / BLOCK);
    this.own = new Float32Array(this.blocks * BLOCK);
    this.owned = new Uint8Array(this.blocks);
    this.base = base?.weights ?? new Float32Array(0);
    const nodes = new Float64Array(2 * this.blocks);
    nodes.set(base?.sums ?? [], this.blocks);
    for (let node = this.blocks - 1; node > 0; node--) nodes[node] = nodes[2 * node] + nodes[2 * node + 1];
    this.nodes = nodes;
  }

  get total(): number {
    return this.nodes[1];
  }

  /** For an index that was set, or is in the base. */
  get(index: number): number {
    return (this.owned[Math.floor(index / BLOCK)] ? this.own : this.base)[index];
  }

  set(index: number, weight: number): void {
    const { nodes, own, base } = this;
    const block = Math.floor(index / BLOCK);
    if (!this.owned[block]) {
      for (let i = block * BLOCK, end = Math.min(i + BLOCK, base.length); i < end; i++) own[i] = base[i];
      this.owned[block] = 1;
    }
    own[index] = weight;
    // Summed afresh and not adjusted, so that rounding errors can't pile up.
    let node = this.blocks + block;
    nodes[node] = blockSum(own, block);
    for (node >>= 1; node > 0; node >>= 1) nodes[node] = nodes[2 * node] + nodes[2 * node + 1];
  }

  /** The index whose share of the total holds `mass`. Never one of weight zero. */
  find(mass: number): number {
    const { nodes, blocks } = this;
    let node = 1;
    let rest = mass;
    while (node < blocks) {
      node *= 2;
      if (rest >= nodes[node] && nodes[node + 1] > 0) rest -= nodes[node++];
    }
    const weights = this.owned[node - blocks] ? this.own : this.base;
    let found = (node - blocks) * BLOCK;
    for (let i = found, end = Math.min(i + BLOCK, weights.length); i < end && rest >= 0; i++) {
      if (weights[i] > 0) found = i;
      rest -= weights[i];
    }
    return found;
  }

  /** The indices of the base whose weight is now another, and not zero. */
  changed(): number[] {
    const { own, base } = this;
    const indices: number[] = [];
    for (let block = 0; block < this.blocks; block++) {
      if (!this.owned[block]) continue;
      for (let i = block * BLOCK, end = Math.min(i + BLOCK, base.length); i < end; i++) {
        if (own[i] > 0 && own[i] !== base[i]) indices.push(i);
      }
    }
    return indices;
  }
}
