/** The parent of a sequence's first token. */
export const ROOT = -1;

/** Larger than any vocabulary, and small enough that a node and a token combine into one exact number. */
const TOKEN_LIMIT = 2 ** 22;

/** One number that identifies a token after a parent node. */
export function edgeKey(parent: number, token: number): number {
  return (parent + 1) * TOKEN_LIMIT + token;
}

/** The key of a node. A long sequence starts from a root of its own, so it shares no node with a short one. */
function nodeKey(parent: number, token: number, long: boolean): number {
  return edgeKey(long && parent === ROOT ? ROOT - 1 : parent, token);
}

/**
 * Sequences of tokens, with each common prefix stored once, and so computed once: a system message, a group's prompt,
 * the earlier turns of a conversation, equal answers. Nodes are numbered in order, each after its parent.
 */
export class TokenTree {
  readonly tokens: number[] = [];
  readonly parents: number[] = [];
  readonly positions: number[] = [];
  /** Whether each node's sequence is longer than the model's `shortContext`, which changes all of its results. */
  readonly long: boolean[] = [];
  private readonly children = new Map<number, number>();

  get size(): number {
    return this.tokens.length;
  }

  find(parent: number, token: number, long = false): number | undefined {
    return this.children.get(nodeKey(parent, token, long));
  }

  /** The node for a token after `parent`, which is made if it is not there. */
  add(parent: number, token: number, long = false): number {
    const found = this.find(parent, token, long);
    if (found !== undefined) return found;
    this.children.set(nodeKey(parent, token, long), this.size);
    this.long.push(long);
    this.parents.push(parent);
    this.positions.push(parent === ROOT ? 0 : this.positions[parent] + 1);
    return this.tokens.push(token) - 1;
  }

  /** Drops the newest nodes, until `size` are left. */
  truncate(size: number): void {
    while (this.size > size) {
      this.children.delete(
        nodeKey(this.parents.pop() as number, this.tokens.pop() as number, this.long.pop() as boolean),
      );
      this.positions.pop();
    }
  }
}
