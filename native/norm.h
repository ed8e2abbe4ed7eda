// RMS and layer normalisation. The gradient works out a row's statistics again, so that only x need be kept.
#include "lanes.h"
#include "parallel.h"

enum { NORM_ROWS = 8 };

typedef struct {
  enum NormKind kind;
  int gradient;
  float *const *refs;
  Size rows, width;
  float epsilon;
} Norm;

// `left` is the number of elements from `i` on.
#define EACH_VECTOR for (Size i = 0, left = width; left > 0; i += LANES, left -= LANES)

// x - mean, with zeros past the end of the row.
INLINE Floats centred(const float *x, Size left, float mean) {
  if (left >= LANES) return load(x) - mean;
  float means[LANES];
  store(means, splat(mean));
  return load_part(x, left) - load_part(means, left);
}

INLINE void norm_row(const Norm *n, Size row) {
  const Size width = n->width;
  const int layer = n->kind == NORM_LAYER;
  float *out = n->refs[0] + row * width;
  const float *x = n->refs[1] + row * width, *weight = n->refs[2];
  Floats sums = splat(0), squares = splat(0);
  if (layer) EACH_VECTOR sums += load_upto(x + i, left);
  const float mean = sum_lanes(sums) / width;
  EACH_VECTOR {
    Floats value = centred(x + i, left, mean);
    squares = fused(value, value, squares);
  }
  const float scale = 1 / __builtin_sqrtf(sum_lanes(squares) / width + n->epsilon);
  if (!n->gradient) {
    EACH_VECTOR {
      Floats y = centred(x + i, left, mean) * scale * load_upto(weight + i, left);
      store_upto(out + i, layer ? y + load_upto(n->refs[3] + i, left) : y, left);
    }
    return;
  }
  const float *dy = n->refs[3] + row * width;
  Floats g_sums = splat(0), products = splat(0);
  EACH_VECTOR {
    Floats g = load_upto(dy + i, left) * load_upto(weight + i, left);
    g_sums += g;
    products = fused(g, centred(x + i, left, mean), products);
  }
  const float shift = layer ? sum_lanes(g_sums) / width : 0, projection = sum_lanes(products) / width * scale * scale;
  EACH_VECTOR {
    Floats g = load_upto(dy + i, left) * load_upto(weight + i, left);
    store_upto(out + i, (g - shift - centred(x + i, left, mean) * projection) * scale, left);
  }
}

static void norm_rows(const void *argument, Size item, float *workspace) {
  const Norm *n = argument;
  (void)workspace;
  for (Size row = item * NORM_ROWS, end = min_size(row + NORM_ROWS, n->rows); row < end; row++) norm_row(n, row);
}

static void norm(enum NormKind kind, int gradient, float *const *refs, const int32_t *p, Host *host) {
  const Norm n = {kind, gradient, refs, p[0], p[1], ((const float *)p)[2]};
  parallel_for(host, norm_rows, &n, ceil_div(n.rows, NORM_ROWS), (double)n.rows * n.width * ELEMENT_WORK);
}
