// Kernels that move elements. Indices are data, so they are checked as the plan runs.

// refs: out, x. p: elements, rank, (length, out stride, x stride) per axis.
KERNEL(copy_strided, THREADS) {
  if (thread_index() >= launch.p[0]) return;
  unsigned rest = thread_index();
  Size to = 0, from = 0;
  for (int axis = launch.p[1] - 1; axis >= 0; axis--) {
    const int *form = launch.p + 2 + 3 * axis;
    const unsigned outer = axis > 0 ? rest / form[0] : 0, position = rest - outer * form[0];
    to += (Size)position * form[1];
    from += (Size)position * form[2];
    rest = outer;
  }
  launch.refs[0][to] = launch.refs[1][from];
}

// refs: out, x, indices. p: batch, outer, length, count, inner.
KERNEL(gather, THREADS) {
  const unsigned outer = launch.p[1], count = launch.p[3], inner = launch.p[4];
  const int length = launch.p[2];
  if (thread_index() >= (Size)launch.p[0] * outer * count * inner) return;
  const unsigned i = thread_index(), line = i / inner / count;
  const int index = ((const int *)launch.refs[2])[line / outer * count + i / inner % count];
  const bool is_valid = index >= 0 && index < length;
  if (!is_valid) *launch.status = STATUS_BAD_INDEX;
  launch.refs[0][i] = is_valid ? launch.refs[1][((Size)line * length + index) * inner + i % inner] : 0;
}

// A block sums the rows of one segment, in order. refs: out, x, ids. p: count, inner, segments.
KERNEL(segment_sum, LIST_THREADS) {
  __shared__ int rows[LIST_LENGTH];
  const int count = launch.p[0], inner = launch.p[1], segment = blockIdx.x, t = threadIdx.x;
  const int *ids = (const int *)launch.refs[2];
  float *out = launch.refs[0] + (Size)segment * inner;
  for (int j = t; j < inner; j += LIST_THREADS) out[j] = 0;
  for (Size first = 0; first < count; first += LIST_LENGTH) {
    unsigned word = 0;
    for (Size bit = 0, row = first + 32 * t; bit < 32 && row < count; bit++, row++)
      word |= (unsigned)(ids[row] == segment) << bit;
    const int length = list_bits(word, first, rows);
    for (int j = t; length > 0 && j < inner; j += LIST_THREADS) {
      float sum = out[j];
      for (int i = 0; i < length; i++) sum += launch.refs[1][(Size)rows[i] * inner + j];
      out[j] = sum;
    }
  }
}

struct Table {
  float *to;
  const float *from;
  Size width;
};

// Copies the listed rows of several tables to consecutive rows. A thread takes one column of a band of rows, in order,
// so with one band, ascending rows can move to the front of their own table.
// refs: the tables, the rows. p: rows, the first row written, blocks across a table, bands.
KERNEL(copy_rows, THREADS) {
  const int count = launch.p[0], across = launch.p[2], bands = launch.p[3];
  const Table table = ((const Table *)launch.refs[0])[blockIdx.x / across / bands];
  const int *rows = (const int *)launch.refs[1];
  const Size column = (Size)(blockIdx.x % across) * THREADS + threadIdx.x;
  if (column >= table.width) return;
  for (Size i = blockIdx.x / across % bands; i < count; i += bands)
    table.to[(launch.p[1] + i) * table.width + column] = table.from[rows[i] * table.width + column];
}
