// Normalisation and rotary embedding. Their meaning is that of native/norm.h and native/rotate.h.

// A block takes a row. refs: out, x, weight, [bias, or dy for the gradient]. p: rows, width, epsilon's bits, kind, gradient.
KERNEL(normalize_rows, NORM_THREADS) {
  const int width = launch.p[1];
  const bool is_layer = launch.p[3] == NORM_layer;
  const Size start = (Size)blockIdx.x * width;
  const float *x = launch.refs[1] + start, *weight = launch.refs[2];
  float *out = launch.refs[0] + start;
#define EACH_COLUMN for (int j = threadIdx.x; j < width; j += NORM_THREADS)
  float mean = 0, squares = 0;
  if (is_layer) {
    EACH_COLUMN mean += x[j];
    mean = block_sum(mean) / width;
  }
  EACH_COLUMN squares += (x[j] - mean) * (x[j] - mean);
  const float scale = 1 / sqrtf(block_sum(squares) / width + __int_as_float(launch.p[2]));
  if (!launch.p[4]) {
    EACH_COLUMN out[j] = (x[j] - mean) * scale * weight[j] + (is_layer ? launch.refs[3][j] : 0);
    return;
  }
  const float *dy = launch.refs[3] + start;
  float shift = 0, projection = 0;
  EACH_COLUMN {
    shift += dy[j] * weight[j];
    projection += dy[j] * weight[j] * (x[j] - mean);
  }
  shift = is_layer ? block_sum(shift) / width : 0;
  projection = block_sum(projection) / width * scale * scale;
  EACH_COLUMN out[j] = (dy[j] * weight[j] - shift - (x[j] - mean) * projection) * scale;
#undef EACH_COLUMN
}

// A thread takes a pair. refs: out, x, cos, sin. p: tokens, heads, half a head's size, transposed.
KERNEL(rotate_pairs, THREADS) {
  const unsigned heads = launch.p[1], half = launch.p[2];
  if (thread_index() >= (Size)launch.p[0] * heads * half) return;
  const unsigned pair = thread_index(), head = pair / half, angle = head / heads * half + pair % half;
  const Size at = (Size)pair + head * half;
  const float cosine = launch.refs[2][angle], sine = launch.p[3] ? -launch.refs[3][angle] : launch.refs[3][angle];
  const float a = launch.refs[1][at], b = launch.refs[1][at + half];
  launch.refs[0][at] = a * cosine - b * sine;
  launch.refs[0][at + half] = b * cosine + a * sine;
}
