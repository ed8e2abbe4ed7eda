/** The parent of a sequence's first token. */
export const ROOT = -1;

/** More than any vocabulary, and small enough that a node and a token make one exact number. */
const TOKEN_LIMIT = 2 ** 22;

export function edge(parent: number, token: number): number {
  return (parent + 1) * TOKEN_LIMIT + token;
}

/**
 * Sequences of tokens, with each common beginning stored once, and so computed once: a system message, a group's
 * prompt, the earlier turns of a conversation, equal answers. Nodes are numbered in order, each after its parent.
 */
export class TokenTree {
  readonly tokens: number[] = [];
  readonly parents: number[] = [];
  readonly positions: number[] = [];
  private readonly children = new Map<number, number>();

  get size(): number {
    return this.tokens.length;
  }

  find(parent: number, token: number): number | undefined {
    return this.children.get(edge(parent, token));
  }

  /** The node for a token after `parent`, which is made if it is not there. */
  add(parent: number, token: number): number {
    const found = this.find(parent, token);
    if (found !== undefined) return found;
    this.children.set(edge(parent, token), this.size);
    this.parents.push(parent);
    this.positions.push(parent === ROOT ? 0 : this.positions[parent] + 1);
    return this.tokens.push(token) - 1;
  }

  /** Drops the newest nodes. */
  truncate(size: number): void {
    while (this.size > size) {
      this.children.delete(edge(this.parents.pop() as number, this.tokens.pop() as number));
      this.positions.pop();
    }
  }
}
