/** Weights, from which an index can be drawn in proportion to its weight, in logarithmic time. */
export class SumTree {
  /** Node `i` is the sum of nodes `2i` and `2i + 1`. The leaves are the second half. */
  private readonly nodes: Float64Array;

  /** `first` holds the starting weights of the first leaves. */
  constructor(
    private readonly leaves: number,
    first: ArrayLike<number> = [],
  ) {
    const nodes = new Float64Array(2 * leaves);
    nodes.set(first, leaves);
    for (let node = leaves - 1; node > 0; node--) nodes[node] = nodes[2 * node] + nodes[2 * node + 1];
    this.nodes = nodes;
  }

  get total(): number {
    return this.nodes[1];
  }

  get(index: number): number {
    return this.nodes[this.leaves + index];
  }

  set(index: number, weight: number): void {
    const { nodes } = this;
    let node = this.leaves + index;
    nodes[node] = weight;
    // Summed afresh and not adjusted, so that rounding errors can't pile up.
    for (node >>= 1; node > 0; node >>= 1) nodes[node] = nodes[2 * node] + nodes[2 * node + 1];
  }

  /** The index whose share of the total holds `mass`. Never one of weight zero. */
  find(mass: number): number {
    const { nodes, leaves } = this;
    let node = 1;
    let rest = mass;
    while (node < leaves) {
      node *= 2;
      if (rest >= nodes[node] && nodes[node + 1] > 0) rest -= nodes[node++];
    }
    return node - leaves;
  }
}
