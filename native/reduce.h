// Reductions and scans over the middle axis of [outer, length, inner].
// The order of a sum depends only on its length and on whether its axis is the tensor's last.
#include "functions.h"
#include "lanes.h"
#include "parallel.h"

INLINE float identity_of(enum ReduceKind kind) {
  return kind == REDUCE_PROD ? 1 : kind == REDUCE_MAX ? -INFINITE : kind == REDUCE_MIN ? INFINITE : 0;
}

INLINE Floats merge(enum ReduceKind kind, Floats a, Floats b) {
  return kind == REDUCE_PROD ? a * b : kind == REDUCE_MAX ? larger_of(a, b) : kind == REDUCE_MIN ? smaller_of(a, b) : a + b;
}

INLINE Floats accumulate(enum ReduceKind kind, Floats total, Floats x) {
  return kind == REDUCE_SUM_SQUARES ? fused(x, x, total) : merge(kind, total, x);
}

INLINE float merge_one(enum ReduceKind kind, float a, float b) {
  if (kind == REDUCE_PROD) return a * b;
  if (kind != REDUCE_MAX && kind != REDUCE_MIN) return a + b;
  float best = kind == REDUCE_MAX ? (b > a ? b : a) : (b < a ? b : a);
  return b != b ? b : best;
}

INLINE float accumulate_one(enum ReduceKind kind, float total, float x) {
  return merge_one(kind, total, kind == REDUCE_SUM_SQUARES ? x * x : x);
}

INLINE void reduce_rows(enum ReduceKind kind, float *out, const float *x, Size rows, Size length) {
  if (length < LANES) {
    for (Size row = 0; row < rows; row++, x += length) {
      float total = accumulate_one(kind, identity_of(kind), x[0]);
      for (Size i = 1; i < length; i++) total = accumulate_one(kind, total, x[i]);
      out[row] = total;
    }
    return;
  }
  for (Size row = 0; row < rows; row++, x += length) {
    Floats totals[4];
    UNROLL for (int j = 0; j < 4; j++) totals[j] = splat(identity_of(kind));
    Size i = 0;
    for (; i + 4 * LANES <= length; i += 4 * LANES) {
      UNROLL for (int j = 0; j < 4; j++) totals[j] = accumulate(kind, totals[j], load(x + i + j * LANES));
    }
    for (; i + LANES <= length; i += LANES) totals[0] = accumulate(kind, totals[0], load(x + i));
    float lanes[LANES];
    store(lanes, merge(kind, merge(kind, totals[0], totals[1]), merge(kind, totals[2], totals[3])));
    UNROLL for (int width = LANES / 2; width > 0; width /= 2) {
      UNROLL for (int j = 0; j < width; j++) lanes[j] = merge_one(kind, lanes[j], lanes[j + width]);
    }
    float total = lanes[0];
    for (; i < length; i++) total = accumulate_one(kind, total, x[i]);
    out[row] = total;
  }
}

// Reduces `vectors` whole vectors of columns. If that is 0, reduces the `rest` columns that fill less than one.
INLINE void reduce_strip(enum ReduceKind kind, int vectors, float *out, const float *x, Size length, Size inner, Size rest) {
  Floats totals[8];
  UNROLL for (int j = 0; j < 8; j++) totals[j] = splat(identity_of(kind));
  for (Size i = 0; i < length; i++, x += inner) {
    UNROLL for (int j = 0; j < vectors; j++) totals[j] = accumulate(kind, totals[j], load(x + j * LANES));
    if (!vectors) totals[0] = accumulate(kind, totals[0], load_part(x, rest));
  }
  UNROLL for (int j = 0; j < vectors; j++) store(out + j * LANES, totals[j]);
  if (!vectors) store_part(out, totals[0], rest);
}

INLINE void reduce_floats(enum ReduceKind kind, float *out, const float *x, const int32_t *p) {
  const Size outer = p[0], length = p[1], inner = p[2];
  if (p[3]) {
    reduce_rows(kind, out, x, outer, length);
    return;
  }
  for (Size o = 0; o < outer; o++, out += inner, x += length * inner) {
    Size j = 0;
    for (; j + 8 * LANES <= inner; j += 8 * LANES) reduce_strip(kind, 8, out + j, x + j, length, inner, 0);
    for (; j + 2 * LANES <= inner; j += 2 * LANES) reduce_strip(kind, 2, out + j, x + j, length, inner, 0);
    for (; j < inner; j += LANES) reduce_strip(kind, 0, out + j, x + j, length, inner, min_size(LANES, inner - j));
  }
}

// The index of the first largest or smallest element of a long row. As in reduce_line, a NaN wins only at index 0.
INLINE int32_t find_best(enum ReduceKind kind, const float *x, Size length) {
  enum { CHUNK = 16 * LANES };
  const float sign = kind == REDUCE_ARG_MAX ? 1 : -1;
  float best = x[0] * sign;
  Size start = 0;
  for (Size first = 0; first < length; first += CHUNK) {
    // The last chunk overlaps the one before it.
    const Size at = min_size(first, length - CHUNK);
    Floats maxima[4] = {splat(best), splat(best), splat(best), splat(best)};
    UNROLL for (int j = 0; j < 16; j++) maxima[j % 4] = at_least(maxima[j % 4], load(x + at + j * LANES) * sign);
    const float max = largest_lane(at_least(at_least(maxima[0], maxima[1]), at_least(maxima[2], maxima[3])));
    if (max > best) best = max, start = at;
  }
  for (Size i = start; i < start + CHUNK; i++)
    if (x[i] * sign == best) return (int32_t)i;
  return 0;
}

INLINE int32_t reduce_line(enum ReduceKind kind, const float *x, Size length, Size stride) {
  if (kind == REDUCE_ARG_MAX || kind == REDUCE_ARG_MIN) {
    if (stride == 1 && length >= 16 * LANES) return find_best(kind, x, length);
    int32_t index = 0;
    float best = x[0];
    for (int32_t i = 1; i < length; i++) {
      float value = x[i * stride];
      int better = kind == REDUCE_ARG_MAX ? value > best : value < best;
      index = better ? i : index;
      best = better ? value : best;
    }
    return index;
  }
  const int32_t *ints = (const int32_t *)x;
  int32_t total = ints[0];
  for (Size i = 1; i < length; i++) {
    int32_t value = ints[i * stride];
    if (kind == REDUCE_SUM_INT) total = (int32_t)((uint32_t)total + (uint32_t)value);
    else if (kind == REDUCE_MAX_INT ? value > total : value < total) total = value;
  }
  return total;
}

INLINE void reduce_to_ints(enum ReduceKind kind, float *out, const float *x, const int32_t *p) {
  const Size outer = p[0], length = p[1], inner = p[2];
  for (Size o = 0; o < outer; o++)
    for (Size j = 0; j < inner; j++)
      ((int32_t *)out)[o * inner + j] = reduce_line(kind, x + o * length * inner + j, length, inner);
}

static void reduce_all(enum ReduceKind kind, float *out, const float *x, const int32_t *p) {
  // clang-format off
  switch (kind) {
  case REDUCE_SUM: reduce_floats(REDUCE_SUM, out, x, p); break;
  case REDUCE_PROD: reduce_floats(REDUCE_PROD, out, x, p); break;
  case REDUCE_MAX: reduce_floats(REDUCE_MAX, out, x, p); break;
  case REDUCE_MIN: reduce_floats(REDUCE_MIN, out, x, p); break;
  case REDUCE_SUM_SQUARES: reduce_floats(REDUCE_SUM_SQUARES, out, x, p); break;
  case REDUCE_ARG_MAX: reduce_to_ints(REDUCE_ARG_MAX, out, x, p); break;
  default: reduce_to_ints(kind, out, x, p);
  }
  // clang-format on
}

typedef struct {
  enum ReduceKind kind;
  float *out;
  const float *x;
  const int32_t *params;
  // How many indices of the outer axis a thread takes at a time.
  Size band;
} Reduction;

static void reduce_band(const void *argument, Size item, float *workspace) {
  const Reduction *r = argument;
  const int32_t *p = r->params;
  const Size first = item * r->band;
  const int32_t params[] = {(int32_t)min_size(r->band, p[0] - first), p[1], p[2], p[3]};
  (void)workspace;
  reduce_all(r->kind, r->out + first * p[2], r->x + first * p[1] * p[2], params);
}

INLINE void reduce(enum ReduceKind kind, float *out, const float *x, const int32_t *p, Host *host) {
  const double work = (double)p[0] * p[1] * p[2] * ELEMENT_WORK;
  const int threads = threads_for(host, work);
  if (threads == 1) {
    reduce_all(kind, out, x, p);
    return;
  }
  const Reduction r = {kind, out, x, p, ceil_div(p[0], 4 * threads)};
  parallel_for(host, reduce_band, &r, ceil_div(p[0], r.band), work);
}

static void scan(enum ReduceKind kind, float *out, const float *x, const int32_t *p) {
  const Size outer = p[0], length = p[1], inner = p[2], exclusive = p[3], reverse = p[4];
  for (Size o = 0; o < outer; o++)
    for (Size j = 0; j < inner; j++) {
      float total = kind == REDUCE_PROD;
      uint32_t ints = 0;
      for (Size i = 0; i < length; i++) {
        Size at = (o * length + (reverse ? length - 1 - i : i)) * inner + j;
        if (kind == REDUCE_SUM_INT) {
          uint32_t next = ints + ((const uint32_t *)x)[at];
          ((uint32_t *)out)[at] = exclusive ? ints : next;
          ints = next;
        } else {
          float next = kind == REDUCE_PROD ? total * x[at] : total + x[at];
          out[at] = exclusive ? total : next;
          total = next;
        }
      }
    }
}
