// A softmax whose scores come a block at a time.
#ifndef FINCH_SOFTMAX_H
#define FINCH_SOFTMAX_H

#include "functions.h"
#include "lanes.h"

// The largest score so far, and the sum of exp(score - peak).
typedef struct {
  float peak, sum;
} Totals;

#define NO_SCORES ((Totals){-INFINITE, 0})

// Replaces each score by exp(score * scale - peak), and returns the factor by which earlier weights have shrunk.
// The scores need room up to a whole vector.
INLINE float absorb_scores(Totals *totals, float *scores, Size count, float scale) {
  const Size last = (count - 1) / LANES * LANES;
  Floats peaks = splat(totals->peak), sums = splat(0);
  Ints lanes;
  UNROLL for (int i = 0; i < LANES; i++) lanes[i] = i;
  const Floats tail = choose(lanes < (int32_t)(count - last), load(scores + last) * scale, splat(-INFINITE));
  for (Size i = 0; i < last; i += LANES) peaks = at_least(load(scores + i) * scale, peaks);
  const float peak = largest_lane(at_least(tail, peaks));
  for (Size i = 0; i <= last; i += LANES) {
    Floats weights = exponential((i < last ? load(scores + i) * scale : tail) - peak);
    store(scores + i, weights);
    sums += weights;
  }
  const float shrink = exponential(splat(totals->peak - peak))[0];
  *totals = (Totals){peak, totals->sum * shrink + sum_lanes(sums)};
  return shrink;
}

INLINE void scale_row(float *row, Size length, float factor) {
  for (Size i = 0; i < length; i += LANES) store_upto(row + i, load_upto(row + i, length - i) * factor, length - i);
}

#endif
