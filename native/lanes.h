// Operations across the lanes of vectors, all built from one pair of shuffles.
#ifndef FINCH_LANES_H
#define FINCH_LANES_H

#include "vector.h"

#if defined(__clang__)
#define MIX(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define MIX(a, b, ...) __builtin_shuffle(a, b, (int32_t __attribute__((vector_size(16)))){__VA_ARGS__})
#endif

// The even or the odd pieces of a, then those of b. With a step of 1 or 2 the pieces are lanes, and each group of
// four is dealt by itself; with 4 or 8 they are those groups. These are the shuffles that x86 does in one instruction.
INLINE Floats deal(int step, int odd, Floats a, Floats b) {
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

// Applied to neighbours with steps of 1, 2, 4 and so on, it turns LANES vectors into the vector of their sums.
INLINE Floats fold(int step, Floats a, Floats b) { return deal(step, 0, a, b) + deal(step, 1, a, b); }

INLINE float sum_lanes(Floats x) {
  UNROLL for (int bit = 0; bit < LANE_BITS; bit++) x = fold(1 << bit, x, x);
  return x[0];
}

// A NaN may be lost.
INLINE float largest_lane(Floats x) {
  UNROLL for (int bit = 0; bit < LANE_BITS; bit++) x = at_least(deal(1 << bit, 0, x, x), deal(1 << bit, 1, x, x));
  return x[0];
}

INLINE void transpose(Floats rows[LANES]) {
  UNROLL for (int bit = 0; bit < LANE_BITS; bit++) UNROLL for (int i = 0; i < LANES; i++) {
    const int step = 1 << bit;
    if (i & step) continue;
    Floats a = rows[i], b = rows[i | step];
    rows[i] = deal(step, 0, a, b);
    rows[i | step] = deal(step, 1, a, b);
  }
}

#endif
