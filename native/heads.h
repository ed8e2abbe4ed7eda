// Attention's three products, between a few query heads and a block of scattered rows of keys or values.
// A head has `size` floats in `x` or `sums`, and KEY_BLOCK in `scores` or `weights`.
#include "lanes.h"

// Up to HEAD_TILE query heads that share a key head are computed together, so each row is loaded once for them all.
enum { KEY_BLOCK = 128, HEAD_TILE = 3, HEAD_VECTORS = 4 };

#define EACH_HEAD UNROLL for (int h = 0; h < heads; h++)

// Keeps a vector in a register. GCC would load it again for each head.
INLINE Floats in_register(Floats x) {
#if LANES == 16
  __asm__("" : "+v"(x));
#endif
  return x;
}

// A block of key or value rows. `rows` must have valid entries up to the next multiple of LANES.
typedef struct {
  float *const *rows;
  Size offset, count, size;
  // The rows to prefetch while this block is computed, or NULL.
  float *const *next;
  Size next_offset;
} Block;

INLINE void prefetch_row(Block b, Size j, Size from, Size count) {
  for (Size i = 0; i < count; i += 16) prefetch(b.next[j] + b.next_offset + from + i);
}

// scores[h][j] = x[h] . rows[j]
INLINE void score_rows(int heads, float *scores, const float *x, Block b) {
  for (Size first = 0; first < b.count; first += LANES) {
    Floats quads[HEAD_TILE][LANES / 4];
    for (int quad = 0; quad < LANES / 4; quad++) {
      float *const *rows = b.rows + first + 4 * quad;
      if (b.next) UNROLL for (int j = 0; j < 4; j++) prefetch_row(b, first + 4 * quad + j, 0, b.size);
      Floats sums[HEAD_TILE][4];
      EACH_HEAD UNROLL for (int j = 0; j < 4; j++) sums[h][j] = splat(0);
#define SCORE_STEP(left)                                                                                               \
  UNROLL for (int j = 0; j < 4; j++) {                                                                                 \
    Floats row = in_register(load_upto(rows[j] + b.offset + i, left));                                                 \
    EACH_HEAD sums[h][j] = fused(load_upto(x + h * b.size + i, left), row, sums[h][j]);                                \
  }
      Size i = 0;
      _Pragma("GCC unroll 4") for (; i + LANES <= b.size; i += LANES) SCORE_STEP(LANES)
      if (i < b.size) SCORE_STEP(b.size - i)
      EACH_HEAD quads[h][quad] = add_pairs(2, add_pairs(1, sums[h][0], sums[h][1]), add_pairs(1, sums[h][2], sums[h][3]));
    }
    EACH_HEAD {
#if LANES == 16
      quads[h][0] = add_pairs(8, add_pairs(4, quads[h][0], quads[h][1]), add_pairs(4, quads[h][2], quads[h][3]));
#elif LANES == 8
      quads[h][0] = add_pairs(4, quads[h][0], quads[h][1]);
#endif
      store(scores + h * KEY_BLOCK + first, quads[h][0]);
    }
  }
}

// Loops along a head in strips: `vectors` vectors from element `i`, each of `left` floats.
#define EACH_STRIP(strip)                                                                                              \
  Size i = 0;                                                                                                          \
  for (; i + HEAD_VECTORS * LANES <= b.size; i += HEAD_VECTORS * LANES) strip(HEAD_VECTORS, LANES);                    \
  for (; i < b.size; i += LANES) strip(1, b.size - i);
#define EACH_REG EACH_HEAD UNROLL for (int v = 0; v < vectors; v++)

INLINE void weighted_sum_strip(int heads, int vectors, Size left, Size i, float *sums, const float *weights, Block b) {
  Floats regs[HEAD_TILE][HEAD_VECTORS];
  EACH_REG regs[h][v] = load_upto(sums + h * b.size + i + v * LANES, left);
  for (Size j = 0; j < b.count; j++) {
    if (b.next) prefetch_row(b, j, i, vectors * LANES);
    UNROLL for (int v = 0; v < vectors; v++) {
      Floats row = in_register(load_upto(b.rows[j] + b.offset + i + v * LANES, left));
      EACH_HEAD regs[h][v] = fused(splat(weights[h * KEY_BLOCK + j]), row, regs[h][v]);
    }
  }
  EACH_REG store_upto(sums + h * b.size + i + v * LANES, regs[h][v], left);
}

// sums[h] += weights[h][j] rows[j], in the order of j.
INLINE void weighted_sum_rows(int heads, float *sums, const float *weights, Block b) {
#define WEIGHTED_SUM(vectors, left) weighted_sum_strip(heads, vectors, left, i, sums, weights, b)
  EACH_STRIP(WEIGHTED_SUM)
}

INLINE void scatter_add_strip(int heads, int vectors, Size left, Size i, const float *x, const float *weights, Block b) {
  Floats regs[HEAD_TILE][HEAD_VECTORS];
  EACH_REG regs[h][v] = load_upto(x + h * b.size + i + v * LANES, left);
  for (Size j = 0; j < b.count; j++) {
    float *row = b.rows[j] + b.offset + i;
    Floats factors[HEAD_TILE];
    EACH_HEAD factors[h] = splat(weights[h * KEY_BLOCK + j]);
    UNROLL for (int v = 0; v < vectors; v++) {
      Floats sum = load_upto(row + v * LANES, left);
      EACH_HEAD sum = fused(factors[h], regs[h][v], sum);
      store_upto(row + v * LANES, sum, left);
    }
  }
}

// rows[j] += weights[h][j] x[h], in the order of h.
INLINE void scatter_add_rows(int heads, const float *x, const float *weights, Block b) {
#define SCATTER_ADD(vectors, left) scatter_add_strip(heads, vectors, left, i, x, weights, b)
  EACH_STRIP(SCATTER_ADD)
}

#define FOR_HEADS(function, ...) (heads == 3 ? function(3, __VA_ARGS__) : heads == 2 ? function(2, __VA_ARGS__) : function(1, __VA_ARGS__))

// The usual head size, 64, has its own copy of the code, in which the queries stay in registers.
NOINLINE void score(Size heads, float *scores, const float *x, const Block *b) {
  if (b->size == 64) FOR_HEADS(score_rows, scores, x, (Block){b->rows, b->offset, b->count, 64, b->next, b->next_offset});
  else FOR_HEADS(score_rows, scores, x, *b);
}

NOINLINE void weighted_sum(Size heads, float *sums, const float *weights, const Block *b) {
  FOR_HEADS(weighted_sum_rows, sums, weights, *b);
}

NOINLINE void scatter_add(Size heads, const float *x, const float *weights, const Block *b) {
  FOR_HEADS(scatter_add_rows, x, weights, *b);
}
