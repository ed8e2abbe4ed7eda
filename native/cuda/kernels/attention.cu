// Attention over a tree of tokens, in float32 and with no matrix of scores. One bit for each token and node says who
// sees whom. A block keeps a tile of rows (query heads, or keys) and streams the rows that they see, a batch at a time.

// Sets the bits of a token's ancestors within its window, and its own. A block takes a token.
// refs: mask, parents, count. p: tokens, past slots, words in a row of the mask, the window or 0.
KERNEL(mark_ancestors, THREADS) {
  const int token = blockIdx.x, past = launch.p[1], words = launch.p[2];
  unsigned *mask = (unsigned *)launch.refs[0] + (Size)token * words;
  for (int word = threadIdx.x; word < words; word += THREADS) mask[word] = 0;
  __syncthreads();
  if (threadIdx.x > 0 || token >= read_count(launch.refs[2], launch.p[0])) return;
  for (int node = past + token, depth = 0; node != -1; depth++) {
    mask[node / 32] |= 1u << node % 32;
    if (depth + 1 == launch.p[3]) return;
    const int parent = ((const int *)launch.refs[1])[node];
    // A chain that is longer than the nodes before it is a cycle.
    if (parent < -1 || parent >= max(past, node) || depth > past + token) {
      *launch.status = STATUS_BAD_INDEX;
      return;
    }
    node = parent;
  }
}

// The products of a row with each of a tile's rows, which lie `stride` apart.
DEVICE void dot_tile(float *dots, const float *row, const float *tile, Size stride, int rows, int size) {
  UNROLL for (int r = 0; r < TILE; r++) dots[r] = 0;
  if (((Size)row | (Size)tile) % 16 == 0 && size % 4 == 0) {
    for (int d = 0; d < size; d += 4) {
      const float4 x = *(const float4 *)(row + d);
      UNROLL for (int r = 0; r < TILE; r++) {
        if (r >= rows) continue;
        const float4 y = *(const float4 *)(tile + r * stride + d);
        dots[r] = fmaf(x.w, y.w, fmaf(x.z, y.z, fmaf(x.y, y.y, fmaf(x.x, y.x, dots[r]))));
      }
    }
    return;
  }
  for (int d = 0; d < size; d++)
    UNROLL for (int r = 0; r < TILE; r++)
      if (r < rows) dots[r] = fmaf(row[d], tile[r * stride + d], dots[r]);
}

// A batch of streamed rows, each with a weight for every row of the tile.
struct Batch {
  const float *rows[LIST_THREADS];
  float weights[LIST_THREADS][TILE];
};

// A thread always has the same columns of a tile, so these two need no barrier between calls.
DEVICE void clear_tile(float *tile, Size stride, int rows, int size) {
  for (int d = threadIdx.x; d < size; d += LIST_THREADS)
    for (int r = 0; r < rows; r++) tile[r * stride + d] = 0;
}

// Adds the batch's weighted rows to the tile's, which are first multiplied by their `factors`, if there are any.
DEVICE void add_to_tile(float *tile, Size stride, int rows, int size, const Batch &batch, int count,
                        const float *factors) {
  for (int d = threadIdx.x; d < size; d += LIST_THREADS) {
    float sums[TILE] = {};
    _Pragma("unroll 8") for (int j = 0; j < count; j++) {
      const float x = batch.rows[j][d];
      UNROLL for (int r = 0; r < TILE; r++) sums[r] += batch.weights[j][r] * x;
    }
    UNROLL for (int r = 0; r < TILE; r++)
      if (r < rows) tile[r * stride + d] = tile[r * stride + d] * (factors ? factors[r] : 1) + sums[r];
  }
}

// p: tokens, heads, key heads, a head's size, past slots, words in a row of the mask.
struct Attention {
  int tokens, heads, groups, size, past, words;
};

DEVICE Attention read_attention(const int *p) { return {p[0], p[1], p[2], p[3], p[4], p[5]}; }

// The query heads that a block takes: up to TILE of one token's, which share a key head.
struct Queries {
  int token, group, rows;
  // The first one's number, among the heads of all tokens.
  Size first;
};

DEVICE Queries queries_of_block(const Attention &a) {
  const int sharing = a.heads / a.groups, tiles = (sharing - 1) / TILE + 1, start = blockIdx.x % tiles * TILE;
  const int group = blockIdx.x / tiles % a.groups, token = blockIdx.x / tiles / a.groups;
  return {token, group, min(TILE, sharing - start), (Size)token * a.heads + group * sharing + start};
}

// Lists the token's ancestors among the nodes from `first` on.
DEVICE int list_ancestors(const Attention &a, const float *mask, int token, int first, int *nodes) {
  const int word = first / 32 + threadIdx.x;
  return list_bits(word < a.words ? ((const unsigned *)mask)[(Size)token * a.words + word] : 0, first, nodes);
}

// refs: out, totals, q, k, v, mask, [past keys, past values]. The totals are each head's largest score and its sum.
KERNEL(attend, LIST_THREADS) {
  __shared__ int nodes[LIST_LENGTH];
  __shared__ Batch batch;
  __shared__ float maxima[TILE], sums[TILE], factors[TILE];
  const Attention a = read_attention(launch.p);
  const Queries own = queries_of_block(a);
  const int t = threadIdx.x;
  const float scale = 1 / sqrtf(a.size), *q = launch.refs[2] + own.first * a.size;
  float *out = launch.refs[0] + own.first * a.size;
  clear_tile(out, a.size, own.rows, a.size);
  if (t < TILE) maxima[t] = -INFINITE, sums[t] = 0;
  for (int first = 0; first <= a.past + own.token; first += LIST_LENGTH) {
    const int length = list_ancestors(a, launch.refs[5], own.token, first, nodes);
    for (int done = 0; done < length; done += LIST_THREADS) {
      const int count = min(LIST_THREADS, length - done);
      float scores[TILE];
      if (t < count) {
        const int node = nodes[done + t];
        const bool is_past = node < a.past;
        const Size at = ((Size)(is_past ? node : node - a.past) * a.groups + own.group) * a.size;
        dot_tile(scores, launch.refs[is_past ? 6 : 3] + at, q, a.size, own.rows, a.size);
        batch.rows[t] = launch.refs[is_past ? 7 : 4] + at;
        UNROLL for (int r = 0; r < TILE; r++) batch.weights[t][r] = scores[r] *= scale;
      }
      __syncthreads();
      if (t < TILE) {
        float largest = maxima[t];
        for (int j = 0; j < count; j++) largest = fmaxf(largest, batch.weights[j][t]);
        factors[t] = expf(maxima[t] - largest);
        maxima[t] = largest;
      }
      __syncthreads();
      if (t < count) UNROLL for (int r = 0; r < TILE; r++) batch.weights[t][r] = expf(scores[r] - maxima[r]);
      __syncthreads();
      if (t < TILE) {
        float sum = sums[t] * factors[t];
        for (int j = 0; j < count; j++) sum += batch.weights[j][t];
        sums[t] = sum;
      }
      add_to_tile(out, a.size, own.rows, a.size, batch, count, factors);
      __syncthreads();
    }
  }
  for (int d = t; d < a.size; d += LIST_THREADS)
    for (int r = 0; r < own.rows; r++)
      if (sums[r] != 0) out[r * a.size + d] /= sums[r];
  if (t < own.rows) launch.refs[1][2 * (own.first + t)] = maxima[t], launch.refs[1][2 * (own.first + t) + 1] = sums[t];
}

// The softmax's weight for a product of a query and a key, from the totals of that query.
DEVICE float weight_of(float dot, float scale, const float *totals) { return expf(dot * scale - totals[0]) / totals[1]; }

// The gradient of the queries. It also leaves each head's dy · out in `means`.
// refs: dq, means, q, k, v, mask, out, totals, dy.
KERNEL(attend_dq, LIST_THREADS) {
  __shared__ int nodes[LIST_LENGTH];
  __shared__ Batch batch;
  __shared__ float means[TILE];
  const Attention a = read_attention(launch.p);
  const Queries own = queries_of_block(a);
  const int t = threadIdx.x;
  const Size start = own.first * a.size;
  const float scale = 1 / sqrtf(a.size), *q = launch.refs[2] + start, *dy = launch.refs[8] + start;
  clear_tile(launch.refs[0] + start, a.size, own.rows, a.size);
  if (t < own.rows) {
    float mean = 0;
    for (int d = t * a.size; d < (t + 1) * a.size; d++) mean += dy[d] * launch.refs[6][start + d];
    launch.refs[1][own.first + t] = means[t] = mean;
  }
  for (int first = 0; first <= own.token; first += LIST_LENGTH) {
    const int length = list_ancestors(a, launch.refs[5], own.token, first, nodes);
    for (int done = 0; done < length; done += LIST_THREADS) {
      const int count = min(LIST_THREADS, length - done);
      if (t < count) {
        const Size at = ((Size)nodes[done + t] * a.groups + own.group) * a.size;
        float dots[TILE], dweights[TILE];
        dot_tile(dots, launch.refs[3] + at, q, a.size, own.rows, a.size);
        dot_tile(dweights, launch.refs[4] + at, dy, a.size, own.rows, a.size);
        batch.rows[t] = launch.refs[3] + at;
        UNROLL for (int r = 0; r < TILE; r++) {
          const float *totals = launch.refs[7] + 2 * (own.first + r);
          batch.weights[t][r] = r < own.rows ? weight_of(dots[r], scale, totals) * (dweights[r] - means[r]) * scale : 0;
        }
      }
      __syncthreads();
      add_to_tile(launch.refs[0] + start, a.size, own.rows, a.size, batch, count, nullptr);
      __syncthreads();
    }
  }
}

// The gradients of the keys and values. A block takes one key head of TILE consecutive nodes, and streams the query
// heads of the tokens that see any of them. refs: dk and dv, means, q, k, v, mask, totals, dy.
KERNEL(attend_dk_dv, LIST_THREADS) {
  __shared__ int tokens[LIST_LENGTH];
  __shared__ Batch for_keys, for_values;
  const Attention a = read_attention(launch.p);
  const int t = threadIdx.x, sharing = a.heads / a.groups, group = blockIdx.x % a.groups;
  const int node = blockIdx.x / a.groups * TILE, rows = min(TILE, a.tokens - node);
  const Size stride = (Size)a.groups * a.size, start = node * stride + group * a.size;
  const float scale = 1 / sqrtf(a.size);
  float *dk = launch.refs[0] + start, *dv = dk + a.tokens * stride;
  // The tile's bits lie in one word of each token's row of the mask.
  const unsigned *column = (const unsigned *)launch.refs[5] + node / 32;
#define SEEN_BY(token) (column[(Size)(token) * a.words] >> node % 32 & ((1u << TILE) - 1))
  clear_tile(dk, stride, rows, a.size);
  clear_tile(dv, stride, rows, a.size);
  for (int first = node; first < a.tokens; first += LIST_LENGTH) {
    unsigned word = 0;
    for (int bit = 0, token = first + 32 * t; bit < 32 && token < a.tokens; bit++, token++)
      word |= (unsigned)(SEEN_BY(token) != 0) << bit;
    const int length = list_bits(word, first, tokens) * sharing;
    for (int done = 0; done < length; done += LIST_THREADS) {
      const int count = min(LIST_THREADS, length - done);
      if (t < count) {
        const int token = tokens[(done + t) / sharing];
        const Size head = (Size)token * a.heads + group * sharing + (done + t) % sharing;
        const float *q = launch.refs[2] + head * a.size, *dy = launch.refs[7] + head * a.size;
        const unsigned seen = SEEN_BY(token);
        float dots[TILE], dweights[TILE];
        dot_tile(dots, q, launch.refs[3] + start, stride, rows, a.size);
        dot_tile(dweights, dy, launch.refs[4] + start, stride, rows, a.size);
        for_keys.rows[t] = q, for_values.rows[t] = dy;
        UNROLL for (int r = 0; r < TILE; r++) {
          const float weight = weight_of(dots[r], scale, launch.refs[6] + 2 * head);
          for_values.weights[t][r] = seen >> r & 1 ? weight : 0;
          for_keys.weights[t][r] = seen >> r & 1 ? weight * (dweights[r] - launch.refs[1][head]) * scale : 0;
        }
      }
      __syncthreads();
      add_to_tile(dk, stride, rows, a.size, for_keys, count, nullptr);
      add_to_tile(dv, stride, rows, a.size, for_values, count, nullptr);
      __syncthreads();
    }
  }
#undef SEEN_BY
}
