// The matrix product. Whatever the tile, the blocking or the thread, each element of the result is one chain of
// multiply-adds in order of k, so it has the same bits at any batch size.
#ifndef FINCH_PRODUCT_H
#define FINCH_PRODUCT_H

#include "functions.h"
#include "lanes.h"
#include "move.h"
#include "parallel.h"

// A tile's accumulators, one row of b and one element of a fill the vector registers.
#if LANES == 16
enum { TILE_ROWS = 8, TILE_VECTORS = 2 };
#elif LANES == 8
enum { TILE_ROWS = 6, TILE_VECTORS = 2 };
#elif defined(__aarch64__)
enum { TILE_ROWS = 6, TILE_VECTORS = 4 };
#else
enum { TILE_ROWS = 4, TILE_VECTORS = 2 };
#endif

enum {
  PANEL = TILE_VECTORS * LANES,
  // A panel of b stays in the first-level cache while a block of a streams from the second.
  BLOCK_DEPTH = 256,
  BLOCK_ROWS = 264,
  // A result with at most this many columns, such as a network's head, would leave most of a vector's lanes idle.
  FEW_COLUMNS = LANES / 4,
};
_Static_assert(BLOCK_DEPTH * (PANEL + BLOCK_ROWS) <= WORKSPACE_FLOATS, "the packed blocks must fit the workspace");

typedef struct {
  float *c;
  const float *a, *b, *bias;
  Size m, n, k, a_row, a_column, b_row, b_column, c_row;
  int relu;
  // Whether c holds the sums of earlier blocks of k.
  int resume;
  // How many bands the product is split into, one for each thread.
  int parts;
  // The results of a relu, laid out as c, or NULL. The product is multiplied by the relu's slope at each of them.
  const float *activations;
} Product;

// Stores some vectors of row i's finished sums, from `column` on, after the bias and the relu or its slope.
INLINE void finish_row(int vectors, const Product *p, Size i, Size column, Floats *sums) {
  const Size at = i * p->c_row + column;
#define EACH_OF_STRIP UNROLL for (int j = 0; j < vectors; j++)
  if (p->bias) {
    EACH_OF_STRIP sums[j] += load(p->bias + column + j * LANES);
  }
  if (p->relu) {
    EACH_OF_STRIP sums[j] = at_least(sums[j], splat(0));
  }
  if (p->activations) {
    EACH_OF_STRIP sums[j] = relu_gradient(load(p->activations + at + j * LANES), sums[j]);
  }
  EACH_OF_STRIP store(p->c + at + j * LANES, sums[j]);
}

// Computes a tile of `rows` rows and `vectors` vectors of columns. `last` is the number of columns in the last vector.
INLINE void tile(int rows, int vectors, const Product *p, const float *a, float *c, Size last) {
  const Size a_row = p->a_row, a_column = p->a_column, b_row = p->b_row, c_row = p->c_row;
  const float *b = p->b;
  Floats sums[8][8];
#define EACH_SUM UNROLL for (int i = 0; i < rows; i++) UNROLL for (int j = 0; j < vectors; j++)
#define READ(from) (j < vectors - 1 || last == LANES ? load((from) + j * LANES) : load_part((from) + j * LANES, last))
  if (p->resume) {
    EACH_SUM sums[i][j] = READ(c + i * c_row);
  } else {
    EACH_SUM sums[i][j] = splat(0);
  }
  Size k = p->k;
  _Pragma("GCC unroll 2") do {
    Floats row[8];
    UNROLL for (int j = 0; j < vectors; j++) row[j] = load(b + j * LANES);
    EACH_SUM sums[i][j] = fused(splat(a[i * a_row]), row[j], sums[i][j]);
    a += a_column;
    b += b_row;
  } while (--k);
  if (p->bias) {
    EACH_SUM sums[i][j] += READ(p->bias);
  }
  if (p->relu) {
    EACH_SUM sums[i][j] = at_least(sums[i][j], splat(0));
  }
  if (p->activations) {
    const float *activations = p->activations + (c - p->c);
    EACH_SUM sums[i][j] = relu_gradient(READ(activations + i * c_row), sums[i][j]);
  }
  EACH_SUM store_part(c + i * c_row + j * LANES, sums[i][j], j < vectors - 1 ? LANES : last);
}

// Computes one panel of columns, tile by tile from top to bottom. Whole tiles of a lie `a_tile` apart.
INLINE void sweep(int rows, int vectors, const Product *p, Size a_tile, Size last) {
  const float *a = p->a;
  float *c = p->c;
  Size left = p->m;
  // Eight rows are faster as four and four than as six and two, unless a is packed in sixes.
  Size spare = rows == 6 && left % 6 == 2 && a_tile == 6 * p->a_row ? 8 : 0;
  for (; left >= rows && left > spare; left -= rows, a += a_tile, c += rows * p->c_row) tile(rows, vectors, p, a, c, last);
  while (rows > 4 && left >= 4) {
    tile(4, vectors, p, a, c, last);
    left -= 4, a += 4 * p->a_row, c += 4 * p->c_row;
  }
  if (left >= 2) {
    tile(2, vectors, p, a, c, last);
    left -= 2, a += 2 * p->a_row, c += 2 * p->c_row;
  }
  if (left) tile(1, vectors, p, a, c, last);
}

NOINLINE void sweep_whole(const Product *p, Size a_tile) { sweep(TILE_ROWS, TILE_VECTORS, p, a_tile, LANES); }
NOINLINE void sweep_narrow(const Product *p, Size a_tile, Size last) { sweep(TILE_ROWS, 1, p, a_tile, last); }

// With one or two rows, a panel has too few independent sums to hide the latency of a multiply-add, so this is wider.
NOINLINE void sweep_flat(const Product *p, Size columns) {
  for (Size i = 0; i < p->m; i++) {
    if (columns == 8 * LANES) tile(1, 8, p, p->a + i * p->a_row, p->c + i * p->c_row, LANES);
    else tile(1, 4, p, p->a + i * p->a_row, p->c + i * p->c_row, LANES);
  }
}

typedef float Quad __attribute__((vector_size(16), aligned(4)));

INLINE void transpose_quads(float *to, Size to_row, const float *from, Size from_row) {
  Quad r0 = *(const Quad *)from, r1 = *(const Quad *)(from + from_row);
  Quad r2 = *(const Quad *)(from + 2 * from_row), r3 = *(const Quad *)(from + 3 * from_row);
  Quad low01 = MIX(r0, r1, 0, 4, 1, 5), high01 = MIX(r0, r1, 2, 6, 3, 7);
  Quad low23 = MIX(r2, r3, 0, 4, 1, 5), high23 = MIX(r2, r3, 2, 6, 3, 7);
  *(Quad *)to = MIX(low01, low23, 0, 1, 4, 5);
  *(Quad *)(to + to_row) = MIX(low01, low23, 2, 3, 6, 7);
  *(Quad *)(to + 2 * to_row) = MIX(high01, high23, 0, 1, 4, 5);
  *(Quad *)(to + 3 * to_row) = MIX(high01, high23, 2, 3, 6, 7);
}

// Transposes LANES rows of a vector each. `left` floats remain in each row, and zeros stand for any that are missing.
INLINE void transpose_vectors(float *to, Size to_row, const float *from, Size from_row, Size left) {
  Floats rows[LANES];
  UNROLL for (int i = 0; i < LANES; i++) rows[i] = load_upto(from + i * from_row, left);
  transpose(rows);
  UNROLL for (int i = 0; i < LANES; i++) store(to + i * to_row, rows[i]);
}

// Copies `columns` columns of b into rows of `width` floats. What is computed from the padding is never stored.
static void pack_panel(float *to, Size width, const float *b, Size depth, Size columns, Size b_row, Size b_column) {
  if (b_column == 1 && columns == PANEL) {
    for (Size k = 0; k < depth; k++, to += PANEL, b += b_row) {
      UNROLL for (int j = 0; j < PANEL; j += LANES) store(to + j, load(b + j));
    }
    return;
  }
  if (b_column == 1 || columns == 1) {
    // A whole load is much quicker than a partial one, and is safe while it ends before b's last row does.
    Size k = 0;
    for (; k < depth && (depth - 1 - k) * b_row + columns >= LANES; k++) store(to + k * LANES, load(b + k * b_row));
    for (; k < depth; k++) store(to + k * LANES, load_part(b + k * b_row, columns));
    return;
  }
  if (b_row == 1 && columns == width && depth % LANES == 0) {
    for (Size j = 0; j < columns; j += LANES)
      for (Size k = 0; k < depth; k += LANES) transpose_vectors(to + k * width + j, width, b + j * b_column + k, b_column, LANES);
    return;
  }
  if (columns < width)
    for (Size k = 0; k < depth; k++) store(to + k * width, splat(0));
  for (Size j = 0; j < columns; j += 4) {
    Size k = 0, end = min_size(j + 4, columns);
    if (b_row == 1 && end == j + 4)
      for (; k + 4 <= depth; k += 4) transpose_quads(to + k * width + j, width, b + j * b_column + k, b_column);
    for (; k < depth; k++)
      for (Size i = j; i < end; i++) to[k * width + i] = b[k * b_row + i * b_column];
  }
}

// Copies a block of a transposed a, tile by tile, so that a tile's walk along k is contiguous.
static void pack_block(float *to, const float *a, Size rows, Size depth, Size a_column) {
  for (Size start = 0; start < depth; start += 8) {
    Size end = min_size(start + 8, depth), i = 0;
    for (; i + TILE_ROWS <= rows; i += TILE_ROWS)
      for (Size k = start; k < end; k++)
        __builtin_memcpy(to + i * depth + k * TILE_ROWS, a + k * a_column + i, TILE_ROWS * sizeof(float));
    for (Size k = start; k < end; k++)
      for (Size r = 0; i + r < rows; r++) to[i * depth + k * TILE_ROWS + r] = a[k * a_column + i + r];
  }
}

// Computes the first PANEL rows of a result with few columns, as its transpose, so that the lanes run along the rows.
static void multiply_few_columns(const Product *p, float *workspace) {
  float sums[FEW_COLUMNS * PANEL];
  Product t = {sums, p->b, p->a, NULL, p->n, PANEL, p->k, p->b_column, p->b_row, p->a_column, 1, PANEL, 0, p->resume, 0};
  if (p->a_row != 1) {
    pack_panel(workspace, PANEL, p->a, p->k, PANEL, p->a_column, p->a_row);
    t.b = workspace, t.b_row = PANEL;
  }
  for (Size j = 0; p->resume && j < p->n; j++)
    for (Size i = 0; i < PANEL; i++) sums[j * PANEL + i] = p->c[i * p->c_row + j];
  sweep_whole(&t, TILE_ROWS * t.a_row);
  for (Size j = 0; j < p->n; j++) {
    float *column = sums + j * PANEL;
    for (Size i = 0; i < PANEL; i += LANES) {
      Floats sum = p->bias ? load(column + i) + splat(p->bias[j]) : load(column + i);
      store(column + i, p->relu ? at_least(sum, splat(0)) : sum);
    }
    for (Size i = 0; i < PANEL; i++) p->c[i * p->c_row + j] = column[i];
  }
}

// Multiplies a block of a, at most BLOCK_ROWS by BLOCK_DEPTH, by every column of b.
static void multiply_block(const Product *block, float *workspace) {
  Product p = *block;
  if (p.n <= FEW_COLUMNS && !p.activations && (p.a_row == 1 || (LANES == 16 && p.a_column == 1))) {
    for (; p.m >= PANEL; p.m -= PANEL, p.a += PANEL * p.a_row, p.c += PANEL * p.c_row) multiply_few_columns(&p, workspace);
    if (p.m == 0) return;
  }
  float *c = p.c;
  Size a_tile = TILE_ROWS * p.a_row;
  if (p.a_row == 1 && p.a_column > 64 && p.n > 2 * PANEL) {
    float *packed = workspace + BLOCK_DEPTH * PANEL;
    pack_block(packed, p.a, p.m, p.k, p.a_column);
    p.a = packed, p.a_column = TILE_ROWS, a_tile = TILE_ROWS * p.k;
  }
  for (Size j = 0, columns; j < p.n; j += columns) {
    p.c = c + j;
    p.b = block->b + j * p.b_column;
    p.b_row = block->b_row;
    p.bias = block->bias ? block->bias + j : NULL;
    p.activations = block->activations ? block->activations + j : NULL;
    if (p.m <= 2 && p.b_column == 1 && p.n - j >= 4 * LANES) {
      columns = p.n - j >= 8 * LANES ? 8 * LANES : 4 * LANES;
      sweep_flat(&p, columns);
      continue;
    }
    Size width = p.n - j >= PANEL ? PANEL : LANES;
    columns = min_size(width, p.n - j);
    // Packing b pays off only over several tiles, but is needed if the tiles can't read b in place.
    if (p.b_column != 1 || columns < width || p.m > 4 * TILE_ROWS) {
      pack_panel(workspace, width, p.b, p.k, columns, p.b_row, p.b_column);
      p.b = workspace, p.b_row = width;
    }
    if (width == PANEL) sweep_whole(&p, a_tile);
    else sweep_narrow(&p, a_tile, columns);
  }
}

// The part of a product that has up to BLOCK_ROWS rows from i, and up to `depth` terms from k. Only the part with the
// last terms applies the bias and the relu or its slope.
INLINE Product block_of(const Product *whole, Size i, Size k, Size depth) {
  Product block = *whole;
  block.m = min_size(BLOCK_ROWS, whole->m - i);
  block.k = min_size(depth, whole->k - k);
  block.a += i * block.a_row + k * block.a_column;
  block.b += k * block.b_row;
  block.c += i * block.c_row;
  block.resume = k > 0;
  if (block.activations) block.activations += i * block.c_row;
  if (k + block.k < whole->k) block.bias = block.activations = NULL, block.relu = 0;
  return block;
}

#if LANES >= 8
#include "sparse.h"
#include "thin.h"
#endif

static void multiply_dense(const Product *whole, float *workspace) {
  for (Size i = 0; i < whole->m; i += BLOCK_ROWS)
    for (Size k = 0; k < whole->k; k += BLOCK_DEPTH) {
      const Product block = block_of(whole, i, k, BLOCK_DEPTH);
      multiply_block(&block, workspace);
    }
}

static void multiply(const Product *whole, float *workspace) {
#if LANES >= 8
  if (has_few_terms(whole)) multiply_few_terms(whole);
  else if (is_head(whole)) multiply_head(whole);
  else if (is_sparse(whole)) multiply_sparse(whole, workspace);
  else
#endif
    multiply_dense(whole, workspace);
}

// Computes one thread's part: a band of rows or of columns, whichever there are more of.
static void multiply_part(const void *argument, Size part, float *workspace) {
  const Product *whole = argument;
  Product p = *whole;
  int parts = p.parts, by_rows = p.m >= p.n;
  Size length = by_rows ? p.m : p.n, unit = by_rows ? TILE_ROWS : PANEL;
  Size band = ((length + unit - 1) / unit + parts - 1) / parts * unit, start = part * band;
  if (start >= length) return;
  if (by_rows) {
    p.m = min_size(band, length - start), p.a += start * p.a_row, p.c += start * p.c_row;
  } else {
    p.n = min_size(band, length - start), p.b += start * p.b_column, p.c += start;
    if (p.bias) p.bias += start;
  }
  if (p.activations) p.activations += p.c - whole->c;
  multiply(&p, workspace);
}

// `operand` is the bias, or the activations of PRODUCT_RELU_GRAD, or NULL.
static void product(enum ProductKind kind, float *const *refs, const float *operand, const int32_t *p, Host *host) {
  const float *bias = kind == PRODUCT_RELU_GRAD ? NULL : operand;
  Product whole = {refs[0], refs[1], refs[2], bias, p[1], p[2], p[3], p[5], p[6], p[8], p[9], p[2], kind == PRODUCT_RELU, 0};
  // A narrow result takes as long as a whole vector of columns.
  int parts = whole.parts = threads_for(host, (double)p[1] * (p[2] < LANES ? LANES : p[2]) * p[3]);
  for (Size i = 0; i < p[0]; i++, whole.a += p[4], whole.b += p[7], whole.c += whole.m * whole.n) {
    if (kind == PRODUCT_RELU_GRAD) whole.activations = operand + i * whole.m * whole.n;
    if (parts > 1) host->run_parallel(host, multiply_part, &whole, parts, parts);
    else multiply(&whole, host->workspace);
  }
}

#endif
