// Matrix products with one short side, as in a network's first and last layers. Their sums equal the general product's.
// product.h includes this file after `Product`, for AVX2 and AVX-512.

// With at most this many terms in a sum, writing the result costs more than computing it.
enum { FEW_TERMS = 8, STRIP_VECTORS = 4, STRIP = STRIP_VECTORS * LANES };

// Computes STRIP columns, row by row, so that the result is written in order.
INLINE void strip_of_few_terms(int terms, const Product *shared, const float *b, Size column) {
  const Product p = *shared;
  for (Size i = 0; i < p.m; i++) {
    Floats sums[STRIP_VECTORS] = {0};
    UNROLL for (int k = 0; k < terms; k++) {
      const Floats factor = splat(p.a[i * p.a_row + k * p.a_column]);
      UNROLL for (int j = 0; j < STRIP_VECTORS; j++) sums[j] = fused(factor, load(b + k * STRIP + j * LANES), sums[j]);
    }
    finish_row(STRIP_VECTORS, &p, i, column, sums);
  }
}

static int has_few_terms(const Product *p) { return p->k <= FEW_TERMS && p->n % STRIP == 0 && p->m >= LANES; }

static void multiply_few_terms(const Product *p) {
  Floats packed[FEW_TERMS * STRIP_VECTORS];
  float *b = (float *)packed;
  for (Size column = 0; column < p->n; column += STRIP) {
    for (Size k = 0; k < p->k; k++) copy_line(b + k * STRIP, 1, p->b + k * p->b_row + column * p->b_column, p->b_column, STRIP);
    // clang-format off
    switch (p->k) {
    case 1: strip_of_few_terms(1, p, b, column); break;
    case 2: strip_of_few_terms(2, p, b, column); break;
    case 3: strip_of_few_terms(3, p, b, column); break;
    case 4: strip_of_few_terms(4, p, b, column); break;
    case 5: strip_of_few_terms(5, p, b, column); break;
    case 6: strip_of_few_terms(6, p, b, column); break;
    case 7: strip_of_few_terms(7, p, b, column); break;
    default: strip_of_few_terms(8, p, b, column);
    }
    // clang-format on
  }
}

// Reads half a vector from each of LANES rows. Afterwards, `columns[k]` holds element k of every row.
INLINE void load_columns(Floats columns[LANES / 2], const float *from, Size row) {
#if LANES == 16
  Floats rows[8];
  UNROLL for (int i = 0; i < 8; i++) {
    const float *low = from + (i % 4 + i / 4 * 8) * row;
    const __m512d half = _mm512_castpd256_pd512(_mm256_loadu_pd((const double *)low));
    rows[i] = (Floats)_mm512_insertf64x4(half, _mm256_loadu_pd((const double *)(low + 4 * row)), 1);
  }
  UNROLL for (int i = 0; i < 8; i++) columns[i] = deinterleave(4, i / 4, rows[i % 4], rows[i % 4 + 4]);
#else
  UNROLL for (int i = 0; i < 4; i++)
    columns[i] = _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(from + i * row)), _mm_loadu_ps(from + (i + 4) * row), 1);
#endif
  // Each group of four lanes is now a 4 by 4 block, in four vectors.
  UNROLL for (int step = 1; step <= 2; step++) UNROLL for (int i = 0; i < LANES / 2; i++) {
    if (i & step) continue;
    const Floats a = columns[i], b = columns[i | step];
    columns[i] = deinterleave(step, 0, a, b);
    columns[i | step] = deinterleave(step, 1, a, b);
  }
}

// Computes a result of `n` columns with the lanes along its rows. The last rows overlap those before them.
INLINE void rows_in_lanes(int n, const Product *shared) {
  const Product p = *shared;
  for (Size next = 0; next < p.m; next += LANES) {
    const Size first = min_size(next, p.m - LANES);
    const float *a = p.a + first * p.a_row, *b = p.b;
    Floats sums[4] = {0}, columns[LANES / 2];
    for (Size k = 0; k < p.k; k += LANES / 2) {
      load_columns(columns, a + k, p.a_row);
      UNROLL for (int i = 0; i < LANES / 2; i++, b += p.b_row) {
        UNROLL for (int j = 0; j < n; j++) sums[j] = fused(columns[i], splat(b[j * p.b_column]), sums[j]);
      }
    }
    UNROLL for (int j = 0; j < n; j++) {
      const Floats sum = p.bias ? sums[j] + p.bias[j] : sums[j];
      const Floats column = p.relu ? at_least(sum, splat(0)) : sum;
      if (n == 1 && p.c_row == 1) store(p.c + first, column);
      else UNROLL for (int i = 0; i < LANES; i++) p.c[(first + i) * p.c_row + j] = column[i];
    }
  }
}

static int is_head(const Product *p) {
  return p->n <= 4 && p->m >= LANES && p->a_column == 1 && p->k % (LANES / 2) == 0 && !p->activations;
}

static void multiply_head(const Product *p) {
  // clang-format off
  switch (p->n) {
  case 1: rows_in_lanes(1, p); break;
  case 2: rows_in_lanes(2, p); break;
  case 3: rows_in_lanes(3, p); break;
  default: rows_in_lanes(4, p);
  }
  // clang-format on
}
