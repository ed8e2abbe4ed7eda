// The matrix product for an a with many zeros, as a relu leaves in its results and in its gradients. It leaves out the
// multiply-adds of those zeros and keeps the order of the rest, so its sums equal those of the dense product. Only
// the sign of a sum that underflows to zero may differ.
// product.h includes this file after `Product`, for AVX2 and AVX-512.

// A block of b has this many rows and columns: it fits the first-level cache, and a row of a's zeros fits 64 bits.
enum { SPARSE_SIDE = 64, SPARSE_VECTORS = SPARSE_SIDE / LANES };
// The largest share of nonzero elements at which this product is the faster one.
enum { SPARSE_PERCENT = 70 };

// A bit for each lane that is not zero.
INLINE uint64_t nonzero_lanes(Floats x) {
#if LANES == 16
  return _mm512_cmp_ps_mask(x, splat(0), _CMP_NEQ_UQ);
#else
  return (uint64_t)_mm256_movemask_ps((Floats)(x != 0));
#endif
}

// Whether the shape suits, and a sample of a has enough zeros to pay for the loads that rows no longer share.
static int is_sparse(const Product *p) {
  if (p->n % SPARSE_SIDE || p->m < 2 * LANES || p->k < 32 || (p->b_column != 1 && p->b_row != 1)) return 0;
  if (p->a_column != 1 && p->a_row != 1) return 0;
  const int by_rows = p->a_column == 1;
  const Size lines = by_rows ? p->m : p->k, stride = by_rows ? p->a_row : p->a_column;
  const Size length = min_size(by_rows ? p->k : p->m, SPARSE_SIDE) / LANES * LANES;
  Size count = 0;
  for (Size line = 0; line < 8; line++)
    for (Size i = 0; i < length; i += LANES)
      count += __builtin_popcountll(nonzero_lanes(load(p->a + line * (lines / 8) * stride + i)));
  return 100 * count < SPARSE_PERCENT * 8 * length;
}

// Sets bit k of each row's mask if that element of a is not zero.
static void find_nonzeros(uint64_t *masks, const Product *p) {
  if (p->a_column == 1) {
    for (Size i = 0; i < p->m; i++) {
      const float *row = p->a + i * p->a_row;
      uint64_t mask = 0;
      if (p->k == SPARSE_SIDE) {
        UNROLL for (int k = 0; k < SPARSE_SIDE; k += LANES) mask |= nonzero_lanes(load(row + k)) << k;
      } else {
        for (Size k = 0; k < p->k; k += LANES) mask |= nonzero_lanes(load_upto(row + k, p->k - k)) << k;
      }
      masks[i] = mask;
    }
    return;
  }
  for (Size i = 0; i < p->m; i += LANES) {
    Bits halves[2];
    for (int half = 0; half < 2; half++) {
      Bits bits = {0};
      for (Size k = min_size(p->k, 32 * half + 32) - 1; k >= 32 * half; k--)
        bits = bits + bits - (Bits)(load_upto(p->a + k * p->a_column + i, p->m - i) != 0);
      halves[half] = bits;
    }
    for (int lane = 0; lane < LANES; lane++) masks[i + lane] = halves[0][lane] | (uint64_t)halves[1][lane] << 32;
  }
}

// Returns a block of b with aligned, contiguous rows: b itself if it has those, or else a copy in `to`.
static const float *pack_square(float *to, const Product *p) {
  if (p->b_column == 1) {
    if (p->b_row == SPARSE_SIDE && (uintptr_t)p->b % sizeof(Floats) == 0) return p->b;
    for (Size k = 0; k < p->k; k++) {
      UNROLL for (int j = 0; j < SPARSE_SIDE; j += LANES) store(to + k * SPARSE_SIDE + j, load(p->b + k * p->b_row + j));
    }
    return to;
  }
  for (Size k = 0; k < p->k; k += LANES)
    for (int j = 0; j < SPARSE_SIDE; j += LANES)
      transpose_vectors(to + k * SPARSE_SIDE + j, SPARSE_SIDE, p->b + j * p->b_column + k, p->b_column, p->k - k);
  return to;
}

static int is_finite_square(const float *b, Size depth) {
  Floats sums[SPARSE_VECTORS] = {0};
  for (Size k = 0; k < depth; k++, b += SPARSE_SIDE) {
    UNROLL for (int j = 0; j < SPARSE_VECTORS; j++) sums[j] = fused(splat(0), load(b + j * LANES), sums[j]);
  }
  UNROLL for (int j = 1; j < SPARSE_VECTORS; j++) sums[0] += sums[j];
  return !nonzero_lanes(sums[0]);
}

#define EACH_OF_ROW UNROLL for (int j = 0; j < SPARSE_VECTORS; j++)

// One row's sums over a block. `left` has a bit for each element of `a` that is still to be added.
typedef struct {
  Floats sums[SPARSE_VECTORS];
  const float *a;
  uint64_t left;
} SparseRow;

INLINE void start_sparse_row(SparseRow *row, const Product *p, Size i, uint64_t mask) {
  row->a = p->a + i * p->a_row;
  row->left = mask;
  EACH_OF_ROW row->sums[j] = p->resume ? load(p->c + i * p->c_row + j * LANES) : splat(0);
}

INLINE void add_next_term(SparseRow *row, const Product *p) {
  const Size k = __builtin_ctzll(row->left);
  const Floats factor = splat(row->a[k * p->a_column]);
  const float *b = p->b + k * SPARSE_SIDE;
  row->left &= row->left - 1;
  EACH_OF_ROW row->sums[j] = fused(factor, load(b + j * LANES), row->sums[j]);
}

INLINE void finish_sparse_row(SparseRow *row, const Product *p, Size i) {
  while (row->left) add_next_term(row, p);
  finish_row(SPARSE_VECTORS, p, i, 0, row->sums);
}

NOINLINE void sweep_sparse(const Product *square, const uint64_t *masks) {
  const Product p = *square;
  // Zero times infinity is NaN, so no term can be left out unless b is finite.
  const uint64_t forced = is_finite_square(p.b, p.k) ? 0 : ~(uint64_t)0 >> (SPARSE_SIDE - p.k);
  SparseRow first, second;
  Size i = 0;
  // A row of four vectors has too few independent sums to hide the latency of a multiply-add, so two go together.
  for (; SPARSE_VECTORS == 4 && i + 2 <= p.m; i += 2) {
    start_sparse_row(&first, &p, i, masks[i] | forced);
    start_sparse_row(&second, &p, i + 1, masks[i + 1] | forced);
    while (first.left && second.left) add_next_term(&first, &p), add_next_term(&second, &p);
    finish_sparse_row(&first, &p, i);
    finish_sparse_row(&second, &p, i + 1);
  }
  for (; i < p.m; i++) {
    start_sparse_row(&first, &p, i, masks[i] | forced);
    finish_sparse_row(&first, &p, i);
  }
}

static void multiply_sparse(const Product *whole, float *workspace) {
  uint64_t masks[BLOCK_ROWS + LANES];
  for (Size i = 0; i < whole->m; i += BLOCK_ROWS)
    for (Size k = 0; k < whole->k; k += SPARSE_SIDE) {
      const Product block = block_of(whole, i, k, SPARSE_SIDE);
      find_nonzeros(masks, &block);
      for (Size j = 0; j < whole->n; j += SPARSE_SIDE) {
        Product square = block;
        square.b += j * block.b_column;
        square.b = pack_square(workspace, &square);
        square.c += j;
        if (square.bias) square.bias += j;
        if (square.activations) square.activations += j;
        sweep_sparse(&square, masks);
      }
    }
}
