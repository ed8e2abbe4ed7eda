import { edgeKey, ROOT, TokenTree } from './tree.js';

export interface Sequence {
  tokens: readonly number[];
  /** The positions of the tokens that the model generated. Position 0 is never among them. */
  completionPositions: readonly number[];
}

/** The most sequences in a micro-batch. */
export const MAX_PACK_SEQUENCES = 64;

/** A micro-batch: sequences that go through the model together, as one tree. */
export class Pack<S extends Sequence = Sequence> {
  readonly tree = new TokenTree();
  readonly sequences: S[] = [];

  constructor(private readonly shortContext: number) {}

  /** Adds all of the sequences, or none if the pack would then pass `maxTokens`. */
  tryAdd(sequences: readonly S[], maxTokens: number): boolean {
    const { tree } = this;
    if (this.sequences.length + sequences.length > MAX_PACK_SEQUENCES) return false;
    const before = tree.size;
    for (const sequence of sequences) this.path(sequence);
    // Tokens that are already in the tree cost nothing, even in a pack that one long sequence has overfilled.
    if (tree.size > Math.max(maxTokens, before)) {
      tree.truncate(before);
      return false;
    }
    this.sequences.push(...sequences);
    return true;
  }

  /**
   * Each distinct prediction that the sequences need, as a node and the target token after it. `rows` has, for each
   * sequence, the indices of its predictions.
   */
  predictions(): { nodes: number[]; targets: number[]; rows: number[][] } {
    const nodes: number[] = [];
    const targets: number[] = [];
    const known = new Map<number, number>();
    const rows = this.sequences.map((sequence) => {
      const path = this.path(sequence);
      return sequence.completionPositions.map((position) => {
        const key = edgeKey(path[position - 1], sequence.tokens[position]);
        if (!known.has(key)) {
          known.set(key, nodes.length);
          nodes.push(path[position - 1]);
          targets.push(sequence.tokens[position]);
        }
        return known.get(key) as number;
      });
    });
    return { nodes, targets, rows };
  }

  /** The nodes of a sequence, which are added if missing. The last token is only predicted, and so needs no node. */
  private path({ tokens }: Sequence): number[] {
    let node = ROOT;
    return tokens.slice(0, -1).map((token) => {
      node = this.tree.add(node, token, tokens.length > this.shortContext);
      return node;
    });
  }
}

/**
 * Cuts a batch into micro-batches, in order. A group shares a prompt, and stays whole if a micro-batch can hold it. A
 * group is a list of units, each a single sequence or a pair. A unit always stays whole, even past `maxTokens`.
 * `shortContext` is the model's.
 */
export function packGroups<S extends Sequence>(
  groups: readonly (readonly S[])[][],
  maxTokens: number,
  shortContext = Infinity,
): Pack<S>[] {
  const packs: Pack<S>[] = [];
  const tryPack = (sequences: readonly S[], newPackLimit: number): boolean => {
    if (packs.at(-1)?.tryAdd(sequences, maxTokens)) return true;
    const pack = new Pack<S>(shortContext);
    return pack.tryAdd(sequences, newPackLimit) && packs.push(pack) > 0;
  };
  for (const units of groups) {
    if (units.length > 0 && !tryPack(units.flat(), maxTokens)) for (const unit of units) tryPack(unit, Infinity);
  }
  return packs;
}
