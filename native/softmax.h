// An online softmax, whose scores come a block at a time.
#ifndef FINCH_SOFTMAX_H
#define FINCH_SOFTMAX_H

#include "functions.h"
#include "lanes.h"

// The largest score so far, and the sum of exp(score - max).
typedef struct {
  float max, sum;
} SoftmaxTotals;

#define NO_SCORES ((SoftmaxTotals){-INFINITE, 0})

// Replaces each score by exp(score * scale - max), and returns the factor by which earlier weights must be rescaled.
// The scores need room up to a whole vector.
INLINE float update_softmax(SoftmaxTotals *totals, float *scores, Size count, float scale) {
  const Size last = (count - 1) / LANES * LANES;
  Floats maxima = splat(totals->max), sums = splat(0);
  Ints lanes;
  UNROLL for (int i = 0; i < LANES; i++) lanes[i] = i;
  const Floats tail = choose(lanes < (int32_t)(count - last), load(scores + last) * scale, splat(-INFINITE));
  for (Size i = 0; i < last; i += LANES) maxima = at_least(load(scores + i) * scale, maxima);
  const float max = largest_lane(at_least(tail, maxima));
  for (Size i = 0; i <= last; i += LANES) {
    Floats weights = exponential((i < last ? load(scores + i) * scale : tail) - max);
    store(scores + i, weights);
    sums += weights;
  }
  const float rescale = exponential(splat(totals->max - max))[0];
  *totals = (SoftmaxTotals){max, totals->sum * rescale + sum_lanes(sums)};
  return rescale;
}

INLINE void scale_row(float *row, Size length, float factor) {
  for (Size i = 0; i < length; i += LANES) store_upto(row + i, load_upto(row + i, length - i) * factor, length - i);
}

#endif
