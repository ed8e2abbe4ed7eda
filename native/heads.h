// Attention's three products, between a few query heads and a block of scattered rows of keys or values.
// A head has `size` floats in `x` or `sums`, and KEY_BLOCK in `scores` or `weights`.
#include "lanes.h"

// Heads that share a key head take each of its loads together.
enum { KEY_BLOCK = 128, HEAD_TILE = 3, HEAD_VECTORS = 4 };

#define EACH_HEAD UNROLL for (int h = 0; h < heads; h++)

// Keeps a vector in a register. GCC would load it again for each head.
INLINE Floats once(Floats x) {
#if LANES == 16
  __asm__("" : "+v"(x));
#endif
  return x;
}

// `rows` has valid entries up to a whole vector's worth.
typedef struct {
  float *const *rows;
  Size offset, count, size;
  // Rows to prefetch meanwhile, or NULL.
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
    Floats row = once(load_upto(rows[j] + b.offset + i, left));                                                        \
    EACH_HEAD sums[h][j] = fused(load_upto(x + h * b.size + i, left), row, sums[h][j]);                                \
  }
      Size i = 0;
      _Pragma("GCC unroll 4") for (; i + LANES <= b.size; i += LANES) SCORE_STEP(LANES)
      if (i < b.size) SCORE_STEP(b.size - i)
      EACH_HEAD quads[h][quad] = fold(2, fold(1, sums[h][0], sums[h][1]), fold(1, sums[h][2], sums[h][3]));
    }
    EACH_HEAD {
#if LANES == 16
      quads[h][0] = fold(8, fold(4, quads[h][0], quads[h][1]), fold(4, quads[h][2], quads[h][3]));
#elif LANES == 8
      quads[h][0] = fold(4, quads[h][0], quads[h][1]);
#endif
      store(scores + h * KEY_BLOCK + first, quads[h][0]);
    }
  }
}

// Walks along a head in strips: `vectors` vectors from element `i`, each of `left` floats.
#define EACH_STRIP(strip)                                                                                              \
  Size i = 0;                                                                                                          \
  for (; i + HEAD_VECTORS * LANES <= b.size; i += HEAD_VECTORS * LANES) strip(HEAD_VECTORS, LANES);                    \
  for (; i < b.size; i += LANES) strip(1, b.size - i);
#define EACH_HELD EACH_HEAD UNROLL for (int v = 0; v < vectors; v++)

INLINE void blend_strip(int heads, int vectors, Size left, Size i, float *sums, const float *weights, Block b) {
  Floats held[HEAD_TILE][HEAD_VECTORS];
  EACH_HELD held[h][v] = load_upto(sums + h * b.size + i + v * LANES, left);
  for (Size j = 0; j < b.count; j++) {
    if (b.next) prefetch_row(b, j, i, vectors * LANES);
    UNROLL for (int v = 0; v < vectors; v++) {
      Floats row = once(load_upto(b.rows[j] + b.offset + i + v * LANES, left));
      EACH_HEAD held[h][v] = fused(splat(weights[h * KEY_BLOCK + j]), row, held[h][v]);
    }
  }
  EACH_HELD store_upto(sums + h * b.size + i + v * LANES, held[h][v], left);
}

// sums[h] += weights[h][j] rows[j], in the order of j.
INLINE void blend_rows(int heads, float *sums, const float *weights, Block b) {
#define BLEND(vectors, left) blend_strip(heads, vectors, left, i, sums, weights, b)
  EACH_STRIP(BLEND)
}

INLINE void deposit_strip(int heads, int vectors, Size left, Size i, const float *x, const float *weights, Block b) {
  Floats held[HEAD_TILE][HEAD_VECTORS];
  EACH_HELD held[h][v] = load_upto(x + h * b.size + i + v * LANES, left);
  for (Size j = 0; j < b.count; j++) {
    float *row = b.rows[j] + b.offset + i;
    Floats factors[HEAD_TILE];
    EACH_HEAD factors[h] = splat(weights[h * KEY_BLOCK + j]);
    UNROLL for (int v = 0; v < vectors; v++) {
      Floats sum = load_upto(row + v * LANES, left);
      EACH_HEAD sum = fused(factors[h], held[h][v], sum);
      store_upto(row + v * LANES, sum, left);
    }
  }
}

// rows[j] += weights[h][j] x[h], in the order of h.
INLINE void deposit_rows(int heads, const float *x, const float *weights, Block b) {
#define DEPOSIT(vectors, left) deposit_strip(heads, vectors, left, i, x, weights, b)
  EACH_STRIP(DEPOSIT)
}

#define FOR_HEADS(function, ...) (heads == 3 ? function(3, __VA_ARGS__) : heads == 2 ? function(2, __VA_ARGS__) : function(1, __VA_ARGS__))

// With the usual size known, the queries stay in registers.
SEPARATE void score(Size heads, float *scores, const float *x, const Block *b) {
  if (b->size == 64) FOR_HEADS(score_rows, scores, x, (Block){b->rows, b->offset, b->count, 64, b->next, b->next_offset});
  else FOR_HEADS(score_rows, scores, x, *b);
}

SEPARATE void blend(Size heads, float *sums, const float *weights, const Block *b) { FOR_HEADS(blend_rows, sums, weights, *b); }
SEPARATE void deposit(Size heads, const float *x, const float *weights, const Block *b) { FOR_HEADS(deposit_rows, x, weights, *b); }
