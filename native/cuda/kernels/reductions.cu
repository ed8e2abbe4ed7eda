// Reductions and scans over the middle axis of [outer, length, inner].

// A partial result. `value` has an integer's bits for the integer kinds, and only argMax and argMin use `index`.
struct Partial {
  float value;
  int index;
};

DEVICE Partial merge(int kind, Partial a, Partial b) {
  const int x = __float_as_int(a.value), y = __float_as_int(b.value);
  // clang-format off
  switch (kind) {
  case REDUCE_prod: return {a.value * b.value, 0};
  case REDUCE_max: return {larger_of(a.value, b.value), 0};
  case REDUCE_min: return {smaller_of(a.value, b.value), 0};
  case REDUCE_argMax:
  case REDUCE_argMin: return b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a;
  case REDUCE_sumInt: return {__uint_as_float((unsigned)x + (unsigned)y), 0};
  case REDUCE_maxInt: return x > y ? a : b;
  case REDUCE_minInt: return x < y ? a : b;
  default: return {a.value + b.value, 0};
  }
  // clang-format on
}

DEVICE bool finds_index(int kind) { return kind == REDUCE_argMax || kind == REDUCE_argMin; }

// As in TF.js, a NaN is the largest and the smallest element only at index 0.
DEVICE Partial partial_of(int kind, float x, int index) {
  if (!finds_index(kind)) return {kind == REDUCE_sumSquares ? x * x : x, 0};
  return {x != x ? (index == 0 ? INFINITE : -INFINITE) : kind == REDUCE_argMax ? x : -x, index};
}

// Reduces each piece of `span` elements along the axis, to give [outer, pieces, inner]. A block makes `width` results,
// and its other threads share each one's elements. refs: out, x. p: kind, outer, length, inner, span, width.
KERNEL(reduce, THREADS) {
  __shared__ Partial partials[THREADS];
  const int kind = launch.p[0], length = launch.p[2], inner = launch.p[3], span = launch.p[4], width = launch.p[5];
  const int t = threadIdx.x, depth = THREADS / width, layer = t / width, pieces = (length - 1) / span + 1;
  const Size result = (Size)blockIdx.x * width + t % width, line = result / inner;
  const int start = line % pieces * span;
  const int count = result < (Size)launch.p[1] * pieces * inner ? min(span, length - start) : 0;
  Partial total = {};
  if (layer < count) {
    const float *x = launch.refs[1] + (line / pieces * length + start) * inner + result % inner;
    total = partial_of(kind, x[(Size)layer * inner], layer);
    for (Size i = layer + depth; i < count; i += depth) total = merge(kind, total, partial_of(kind, x[i * inner], i));
  }
  for (int half = depth / 2; half > 0; half /= 2) {
    if (layer >= half && layer < 2 * half) partials[t] = total;
    __syncthreads();
    if (layer < half && layer + half < count) total = merge(kind, total, partials[t + half * width]);
  }
  if (layer == 0 && count > 0) launch.refs[0][result] = finds_index(kind) ? __int_as_float(total.index) : total.value;
}

// refs: out, x. p: kind, outer, length, inner, exclusive, reverse.
KERNEL(scan, THREADS) {
  const int kind = launch.p[0], length = launch.p[2], inner = launch.p[3];
  const Size line = thread_index();
  if (line >= (Size)launch.p[1] * inner) return;
  Partial total = {kind == REDUCE_prod ? 1.0f : 0.0f, 0};
  for (int i = 0; i < length; i++) {
    const Size at = (line / inner * length + (launch.p[5] ? length - 1 - i : i)) * inner + line % inner;
    const Partial next = merge(kind, total, {launch.refs[1][at], 0});
    launch.refs[0][at] = launch.p[4] ? total.value : next.value;
    total = next;
  }
}
