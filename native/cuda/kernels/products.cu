// The products that cuBLAS is not given, and the preparation of what it is given.

// A product that is tiny, or whose strides BLAS can't describe.
// refs: out, a, b. p: batch, m, n, k, a's three strides, b's three strides.
KERNEL(product, THREADS) {
  const int *p = launch.p;
  const Size i = thread_index(), column = i % p[2], row = i / p[2] % p[1], matrix = i / p[2] / p[1];
  if (matrix >= p[0]) return;
  const float *a = launch.refs[1] + matrix * p[4] + row * p[5], *b = launch.refs[2] + matrix * p[7] + column * p[9];
  float sum = 0;
  for (Size k = 0; k < p[3]; k++) sum += a[k * p[6]] * b[k * p[8]];
  launch.refs[0][i] = sum;
}

// The bits of the nearest bfloat16, with ties to even, in the high half of a word.
DEVICE unsigned nearest_bfloat16(float x) {
  const unsigned bits = __float_as_uint(x);
  return x != x ? 0x7fc00000u : (bits + 0x7fffu + (bits >> 16 & 1)) & 0xffff0000u;
}

// Copies rows for a product with a frozen matrix, with zeros from row `count` on. For a bfloat16 matrix it writes one
// term of x = x0 + x1 + x2: the first is x rounded, and each later one is what the earlier ones left, rounded.
// refs: out, x, count. p: rows, columns, bfloat16, term.
KERNEL(stage_rows, THREADS) {
  const Size columns = launch.p[1], live = read_count(launch.refs[2], launch.p[0]) * columns;
  UNROLL for (int e = 0; e < CHAIN_ELEMENTS; e++) {
    const Size i = ((Size)blockIdx.x * CHAIN_ELEMENTS + e) * THREADS + threadIdx.x;
    if (i >= launch.p[0] * columns) return;
    float x = i < live ? launch.refs[1][i] : 0;
    for (int term = 0; term < launch.p[3]; term++) x -= __uint_as_float(nearest_bfloat16(x));
    if (launch.p[2]) ((unsigned short *)launch.refs[0])[i] = nearest_bfloat16(x) >> 16;
    else launch.refs[0][i] = x;
  }
}

// An element of a frozen matrix, which on the device is row-major.
DEVICE float weight_at(const float *matrix, bool is_bfloat16, Size at) {
  return is_bfloat16 ? __uint_as_float((unsigned)((const unsigned short *)matrix)[at] << 16) : matrix[at];
}

// A token's running softmax over the chunks of the vocabulary.
struct RowState {
  float max, sum, target_logit;
};

// Folds a chunk of logits into each token's state, and replaces them by exp(logit - max). The softmax-weighted sum of
// the matrix's earlier rows, if there is one, is rescaled to the new maximum. A block takes a token.
// refs: logits, states, targets, temperature, count, [weighted sum]. p: tokens, the chunk's first and length, width.
KERNEL(fold_logits, THREADS) {
  const int token = blockIdx.x, first = launch.p[1], length = launch.p[2], width = launch.p[3], t = threadIdx.x;
  if (token >= read_count(launch.refs[4], launch.p[0])) return;
  float *logits = launch.refs[0] + (Size)token * length;
  RowState *stored = (RowState *)launch.refs[1] + token;
  RowState state = first > 0 ? *stored : RowState{-INFINITE, 0, 0};
  const float scale = 1 / *launch.refs[3];
  const Size target = (Size)((const int *)launch.refs[2])[token] - first;
  if (target >= 0 && target < length) state.target_logit = logits[target] * scale;
  float largest = state.max, sum = 0;
  for (int j = t; j < length; j += THREADS) largest = fmaxf(largest, logits[j] * scale);
  largest = block_max(largest);
  for (int j = t; j < length; j += THREADS) sum += logits[j] = expf(logits[j] * scale - largest);
  sum = block_sum(sum);
  const float rescale = expf(state.max - largest);
  if (t == 0) *stored = {largest, state.sum * rescale + sum, state.target_logit};
  for (int j = t; first > 0 && j < width; j += THREADS) launch.refs[5][(Size)token * width + j] *= rescale;
}

// Writes each token's log-probability, and turns its weighted sum, if there is one, into the gradient.
// refs: out, states, targets, temperature, count, [weighted sum, matrix]. p: tokens, vocabulary, bfloat16, width.
KERNEL(finish_log_probs, THREADS) {
  const int token = blockIdx.x, width = launch.p[3], target = ((const int *)launch.refs[2])[token];
  const bool is_live = token < read_count(launch.refs[4], launch.p[0]);
  const bool is_valid = is_live && target >= 0 && target < launch.p[1];
  if (is_live && !is_valid) *launch.status = STATUS_BAD_INDEX;
  const RowState state = is_valid ? ((const RowState *)launch.refs[1])[token] : RowState{0, 1, 0};
  if (threadIdx.x == 0) launch.refs[0][token] = state.target_logit - state.max - logf(state.sum);
  for (int j = threadIdx.x; j < width; j += THREADS) {
    float *gradient = launch.refs[5] + (Size)token * width + j;
    const float weight = is_valid ? weight_at(launch.refs[6], launch.p[2], (Size)target * width + j) : 0;
    *gradient = is_valid ? (weight - *gradient / state.sum) / *launch.refs[3] : 0;
  }
}
