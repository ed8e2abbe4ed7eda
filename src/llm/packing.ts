import { edge, ROOT, TokenTree } from './tree.js';

export interface Sequence {
  tokens: readonly number[];
  /** The positions of the model's own tokens. None is 0. */
  own: readonly number[];
}

/** The most sequences in a micro-batch. */
export const PACK_ROWS = 64;

/** Sequences that go through the model together, as one tree. */
export class Pack<S extends Sequence = Sequence> {
  readonly tree = new TokenTree();
  readonly sequences: S[] = [];

  /** Adds all of the sequences, or none if the pack would then pass `maxTokens`. */
  tryAdd(sequences: readonly S[], maxTokens: number): boolean {
    const { tree } = this;
    if (this.sequences.length + sequences.length > PACK_ROWS) return false;
    const before = tree.size;
    for (const sequence of sequences) this.path(sequence);
    // Tokens that are already there cost nothing, even in a pack that one long sequence has overfilled.
    if (tree.size > Math.max(maxTokens, before)) {
      tree.truncate(before);
      return false;
    }
    this.sequences.push(...sequences);
    return true;
  }

  /** Each distinct prediction that is needed: a node, and the token after it. `rows` lists them by sequence. */
  predictions(): { nodes: number[]; targets: number[]; rows: number[][] } {
    const nodes: number[] = [];
    const targets: number[] = [];
    const known = new Map<number, number>();
    const rows = this.sequences.map((sequence) => {
      const path = this.path(sequence);
      return sequence.own.map((position) => {
        const key = edge(path[position - 1], sequence.tokens[position]);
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

  /** The last token is only predicted, and so needs no node. */
  private path({ tokens }: Sequence): number[] {
    let node = ROOT;
    return tokens.slice(0, -1).map((token) => {
      node = this.tree.add(node, token);
      return node;
    });
  }
}

/**
 * Cuts a batch into micro-batches, in order. A group, which shares a prompt, stays whole if a micro-batch can hold it.
 * Its units, which are single sequences or pairs, always do, even past `maxTokens`.
 */
export function packGroups<S extends Sequence>(groups: readonly (readonly S[])[][], maxTokens: number): Pack<S>[] {
  const packs: Pack<S>[] = [];
  const place = (sequences: readonly S[], limitAlone: number): boolean => {
    if (packs.at(-1)?.tryAdd(sequences, maxTokens)) return true;
    const pack = new Pack<S>();
    return pack.tryAdd(sequences, limitAlone) && packs.push(pack) > 0;
  };
  for (const units of groups) {
    if (units.length > 0 && !place(units.flat(), maxTokens)) for (const unit of units) place(unit, Infinity);
  }
  return packs;
}
