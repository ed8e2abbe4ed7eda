import { select, withGradient } from '../helpers.js';
import { type Tensor, tf } from '../tf.js';
import { isTracing } from '../trace.js';
import { expectShape, isCounted, keepRows, record } from './common.js';

export interface AttentionOptions {
  /** Int32 [slots + tokens]. New token t is node `slots + t`. Its parent is a slot, an earlier new token, or -1. */
  parents: Tensor;
  /** An int32 scalar: the tokens from there on give zeros, and cost nothing. */
  count: Tensor;
  /** A cache of earlier tokens, each [slots, key heads, size]. Slots that are no token's ancestor may hold anything. */
  past?: { keys: Tensor; values: Tensor };
  /** The `visibility` of these parents, so that layers share it. */
  visible?: Tensor;
}

/**
 * Attention in which each token sees itself and its ancestors. q is [tokens, heads, size], and k and v are
 * [tokens, key heads, size]. Differentiable in all three, unless there is a past.
 */
export function attention(q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions): Tensor {
  const { parents, count, past } = options;
  const [tokens, heads, size] = expectShape("attention's q", q, ['tokens', 'heads', 'size']);
  const [, groups] = expectShape("attention's k", k, [tokens, 'key heads', size]);
  expectShape("attention's v", v, k.shape);
  if (heads % groups !== 0) throw new TypeError(`${heads} heads can't share ${groups} key heads evenly.`);
  const slots = past?.keys.shape[0] ?? 0;
  for (const cache of past ? [past.keys, past.values] : [])
    expectShape("attention's past", cache, [slots, groups, size]);
  expectShape("attention's parents", parents, [slots + tokens], 'int32');
  expectShape("attention's count", count, [], 'int32');
  if (!isTracing()) return tf.tidy(() => plainAttention(q, k, v, options));
  return withGradient(
    [q, k, v],
    () => {
      const saved = record<Tensor[]>('FinchAttention', { q, k, v, parents, count, ...past });
      return { value: saved[0], saved };
    },
    (dy, [value, totals]) => {
      if (slots > 0) throw new Error('Attention has no gradient when it has a past.');
      return record<Tensor[]>('FinchAttentionGrad', { q, k, v, parents, count, value, totals, dy });
    },
  );
}

/** [tokens, nodes]: whether a node is the token or one of its ancestors. A parent out of range ends a chain. */
function ancestry(parents: Tensor, tokens: number): Tensor {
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
  return tf.equal(tf.gather(chains, tf.maximum(gap, int(0)), 1, 1), tf.range(0, nodes, 1, 'int32'));
}

/** What the plain form of attention works out from the parents. The kernel has no need of it. */
export function visibility(parents: Tensor, tokens: number): Tensor | undefined {
  return isTracing() ? undefined : tf.tidy(() => ancestry(parents, tokens));
}

function plainAttention(q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions): Tensor {
  const [tokens, heads, size] = q.shape as number[];
  const groups = k.shape[1] as number;
  const { parents, count, past, visible = ancestry(parents, tokens) } = options;
  const counted = isCounted(tokens, count);
  // A weight of zero would not hide a NaN in a node that nobody sees.
  const seen = tf.any(tf.logicalAnd(visible, tf.expandDims(counted, 1)), 0);
  const byGroup = (fresh: Tensor, cache?: Tensor) =>
    tf.transpose(keepRows(cache ? tf.concat([cache, fresh]) : fresh, seen), [1, 0, 2]);
  const queries = tf.transpose(tf.reshape(keepRows(q, counted), [tokens, groups, -1]), [1, 0, 2]);
  const products = tf.matMul(tf.reshape(queries, [groups, -1, size]), byGroup(k, past?.keys), false, true);
  const scores = tf.reshape(tf.div(products, Math.sqrt(size)), [groups, tokens, heads / groups, -1]);
  // Not -Infinity: a shader may assume that there is none.
  const weights = tf.softmax(select(tf.expandDims(visible, 1), scores, -1e30));
  const blended = tf.matMul(tf.reshape(weights, products.shape), byGroup(v, past?.values));
  return keepRows(tf.reshape(tf.transpose(tf.reshape(blended, queries.shape), [1, 0, 2]), q.shape), counted);
}
