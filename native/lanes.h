// Operations across the lanes of vectors, all built from one pair of shuffles.
#ifndef FINCH_LANES_H
#define FINCH_LANES_H

#include "vector.h"

#if defined(__clang__)
#define MIX(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define MIX(a, b, ...) __builtin_shuffle(a, b, (int32_t __attribute__((vector_size(16)))){__VA_ARGS__})
#endif

// Returns the even or the odd pieces of a, then those of b. With a step of 1 or 2 the pieces are lanes, and each group
// of four lanes is shuffled by itself; with 4 or 8 the pieces are those groups. x86 does each of these shuffles in one
// instruction.
INLINE Floats deinterleave(int step, int odd, Floats a, Floats b) {
#if LANES == 16
  if (step < 4) return odd ? _mm512_shuffle_ps(a, b, 0xdd) : _mm512_shuffle_ps(a, b, 0x88);
  return odd ? _mm512_shuffle_f32x4(a, b, 0xdd) : _mm512_shuffle_f32x4(a, b, 0x88);
#elif LANES == 8
  if (step < 4) return odd ? _mm256_shuffle_ps(a, b, 0xdd) : _mm256_shuffle_ps(a, b, 0x88);
  return odd ? _mm256_permute2f128_ps(a, b, 0x31) : _mm256_permute2f128_ps(a, b, 0x20);
#else
  (void)step;
  return odd ? MIX(a, b, 1, 3, 5, 7) : MIX(a, b, 0, 2, 4, 6);
#endif
}

enum { LANE_BITS = LANES == 16 ? 4 : LANES == 8 ? 3 : 2 };

// Adds adjacent pieces. Applied to pairs of vectors with steps of 1, 2, 4 and so on, it turns LANES vectors into the
// vector of their sums.
INLINE Floats add_pairs(int step, Floats a, Floats b) { return deinterleave(step, 0, a, b) + deinterleave(step, 1, a, b); }

INLINE float sum_lanes(Floats x) {
  UNROLL for (int bit = 0; bit < LANE_BITS; bit++) x = add_pairs(1 << bit, x, x);
  return x[0];
}

// The largest of a vector's lanes. A NaN among them may be ignored.
INLINE float largest_lane(Floats x) {
  UNROLL for (int bit = 0; bit < LANE_BITS; bit++) x = at_least(deinterleave(1 << bit, 0, x, x), deinterleave(1 << bit, 1, x, x));
  return x[0];
}

INLINE void transpose(Floats rows[LANES]) {
  UNROLL for (int bit = 0; bit < LANE_BITS; bit++) UNROLL for (int i = 0; i < LANES; i++) {
    const int step = 1 << bit;
    if (i & step) continue;
    Floats a = rows[i], b = rows[i | step];
    rows[i] = deinterleave(step, 0, a, b);
    rows[i | step] = deinterleave(step, 1, a, b);
  }
}

#endif
