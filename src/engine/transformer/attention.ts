import { select, withGradient } from '../helpers.js';
import { type Tensor, tf } from '../tf.js';
import { isTracing } from '../trace.js';
import { expectShape, firstRowsMask, keepRows, traceKernel } from './common.js';

export interface AttentionOptions {
  /** Int32 [slots + tokens]. New token t is node `slots + t`. Its parent is a slot, an earlier new token, or -1. */
  parents: Tensor;
  /** An int32 scalar: how many tokens to compute. The others give zeros, and cost nothing. */
  count: Tensor;
  /** A cache of earlier tokens, each [slots, key heads, size]. Slots that are no token's ancestor may hold anything. */
  past?: { keys: Tensor; values: Tensor };
  /** A sliding window: a token sees only this many nodes, itself and its nearest ancestors. Default 0, for all. */
  window?: number;
  /** The result of `visibility` for these parents and this window, so that layers need not each compute it. */
  visible?: Tensor;
}

/**
 * Attention in which each token sees itself and its ancestors. q is [tokens, heads, size], and k and v are
 * [tokens, key heads, size]. Differentiable in all three, unless there is a past.
 */
export function attention(q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions): Tensor {
  const { parents, count, past, window = 0 } = options;
  const [tokens, heads, size] = expectShape("attention's q", q, ['tokens', 'heads', 'size']);
  const [, keyHeads] = expectShape("attention's k", k, [tokens, 'key heads', size]);
  expectShape("attention's v", v, k.shape);
  if (heads % keyHeads !== 0) throw new TypeError(`${heads} heads can't share ${keyHeads} key heads evenly.`);
  const slots = past?.keys.shape[0] ?? 0;
  for (const cache of past ? [past.keys, past.values] : [])
    expectShape("attention's past", cache, [slots, keyHeads, size]);
  expectShape("attention's parents", parents, [slots + tokens], 'int32');
  expectShape("attention's count", count, [], 'int32');
  if (!isTracing()) return tf.tidy(() => eagerAttention(q, k, v, options));
  return withGradient(
    [q, k, v],
    () => {
      const saved = traceKernel<Tensor[]>('FinchAttention', { q, k, v, parents, count, ...past }, { window });
      return { value: saved[0], saved };
    },
    (dy, [value, totals]) => {
      if (slots > 0) throw new Error('Attention has no gradient when it has a past.');
      return traceKernel<Tensor[]>('FinchAttentionGrad', { q, k, v, parents, count, value, totals, dy }, { window });
    },
  );
}

/**
 * A [tokens, nodes] mask of each token and its ancestors, found by pointer jumping. A parent out of range ends a chain.
 */
function ancestorMask(parents: Tensor, tokens: number, window: number): Tensor {
  const nodes = parents.size;
  const int = (value: number) => tf.scalar(value, 'int32');
  // Every chain ends in an extra node, which is its own parent.
  const valid = tf.logicalAnd(tf.greaterEqual(parents, int(0)), tf.less(parents, int(nodes)));
  let jump = tf.pad(tf.where(valid, parents, int(nodes)), [[0, 1]], nodes);
  let depth = tf.pad(tf.ones([nodes], 'int32'), [[0, 1]]);
  let chains: Tensor = tf.expandDims(tf.range(nodes - tokens, nodes, 1, 'int32'), 1);
  for (let reach = 1; reach < nodes; reach *= 2) {
    chains = tf.concat([chains, tf.gather(jump, chains)], 1);
    depth = tf.add(depth, tf.gather(depth, jump));
    jump = tf.gather(jump, jump);
  }
  // An ancestor is as far up a token's chain as their depths differ.
  const gap = tf.sub(tf.expandDims(tf.slice(depth, nodes - tokens, tokens), 1), tf.slice(depth, 0, nodes));
  const isAncestor = tf.equal(tf.gather(chains, tf.maximum(gap, int(0)), 1, 1), tf.range(0, nodes, 1, 'int32'));
  return window > 0 ? tf.logicalAnd(isAncestor, tf.less(gap, int(window))) : isAncestor;
}

/**
 * The mask of ancestors that eager attention needs. Under a trace it is undefined, as the kernel follows the parents.
 */
export function visibility(parents: Tensor, tokens: number, window: number): Tensor | undefined {
  return isTracing() ? undefined : tf.tidy(() => ancestorMask(parents, tokens, window));
}

function eagerAttention(q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions): Tensor {
  const [tokens, heads, size] = q.shape as number[];
  const keyHeads = k.shape[1] as number;
  const { parents, count, past, window = 0, visible = ancestorMask(parents, tokens, window) } = options;
  const active = firstRowsMask(tokens, count);
  // Nodes that no token attends to are zeroed, since a weight of zero would not hide a NaN in them.
  const seen = tf.any(tf.logicalAnd(visible, tf.expandDims(active, 1)), 0);
  const byKeyHead = (current: Tensor, cache?: Tensor) =>
    tf.transpose(keepRows(cache ? tf.concat([cache, current]) : current, seen), [1, 0, 2]);
  const queries = tf.transpose(tf.reshape(keepRows(q, active), [tokens, keyHeads, -1]), [1, 0, 2]);
  const products = tf.matMul(tf.reshape(queries, [keyHeads, -1, size]), byKeyHead(k, past?.keys), false, true);
  const scores = tf.reshape(tf.div(products, Math.sqrt(size)), [keyHeads, tokens, heads / keyHeads, -1]);
  // The masked score is finite, since a shader may assume that there are no infinities.
  const weights = tf.softmax(select(tf.expandDims(visible, 1), scores, -1e30));
  const weighted = tf.matMul(tf.reshape(weights, products.shape), byKeyHead(v, past?.values));
  return keepRows(tf.reshape(tf.transpose(tf.reshape(weighted, queries.shape), [1, 0, 2]), q.shape), active);
}
