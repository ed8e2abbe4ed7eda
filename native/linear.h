// Products with a frozen matrix, whose layout src/engine/frozen.ts describes. As in product.h, each element of a
// result is one chain of multiply-adds in order, whatever the tile or the thread.
#ifndef FINCH_LINEAR_H
#define FINCH_LINEAR_H

#include "lanes.h"
#include "parallel.h"
#include "source.h"

// A strip is the two vectors that one load of bfloat16 gives: LANES outputs from each half of a panel.
#if LANES == 16
enum { LINEAR_TOKENS = 8, LINEAR_SUMS = 16 };
#elif defined(__aarch64__)
enum { LINEAR_TOKENS = 6, LINEAR_SUMS = 24 };
#elif LANES == 8
enum { LINEAR_TOKENS = 6, LINEAR_SUMS = 12 };
#else
enum { LINEAR_TOKENS = 4, LINEAR_SUMS = 8 };
#endif

enum {
  HALF_PANEL = MATRIX_PANEL / 2,
  STRIPS = HALF_PANEL / LANES,
  // The most inputs that one sweep of a panel covers.
  LINEAR_DEPTH = 2048,
};
_Static_assert((LINEAR_DEPTH + MATRIX_PANEL) * MATRIX_PANEL <= WORKSPACE_FLOATS, "a panel must fit the workspace");

typedef struct {
  Source source;
  Size rows, columns;
  int bfloat16;
} Matrix;

INLINE Size column_words(int bfloat16) { return bfloat16 ? HALF_PANEL : MATRIX_PANEL; }

INLINE Size panel_start(const Matrix *m, Size panel, Size column) { return (panel * m->columns + column) * column_words(m->bfloat16); }

INLINE const float *read_columns(const Matrix *m, Size panel, Size column, Size count, float *staging) {
  return read_source(&m->source, panel_start(m, panel, column), count * column_words(m->bfloat16), staging);
}

// Loads LANES rows of a column as float32, from the panel's first or second half.
INLINE Floats widen(int bfloat16, const float *column, int second) {
  if (!bfloat16) return load(column + second * HALF_PANEL);
  Bits words = (Bits)load(column);
  return (Floats)(second ? words & 0xffff0000u : words << 16);
}

// The tiles of one panel each prefetch a part of the next panel, so that memory is busy all the time. The address
// advances by `step` bytes for each input, by `skip` more for each MATRIX_PANEL inputs, and by `tile_step` from tile to
// tile.
typedef struct {
  uintptr_t at, step, skip, tile_step;
} Prefetch;

// The product of some tokens' inputs with one panel.
typedef struct {
  float *out;
  const float *x, *panel;
  Size out_row, x_row, depth;
  // Whether `out` holds the sums of earlier inputs.
  int resume;
  Prefetch next;
} Sweep;

INLINE void linear_tile(int tokens, int bfloat16, const Sweep *s) {
  // With few tokens, one strip has too few independent sums to hide the latency of a multiply-add, so several are
  // taken.
  const int fit = LINEAR_SUMS / (2 * tokens), strips = fit >= STRIPS ? STRIPS : fit >= 2 ? 2 : 1;
  const Size x_row = s->x_row, out_row = s->out_row;
  const uintptr_t step = s->next.step;
  for (int lane = 0; lane < HALF_PANEL; lane += strips * LANES) {
    Floats sums[LINEAR_TOKENS][2 * STRIPS];
    float *out = s->out + lane;
#define EACH_OUTPUT UNROLL for (int i = 0; i < tokens; i++) UNROLL for (int j = 0; j < 2 * strips; j++)
#define OUTPUT (out + i * out_row + j / 2 * LANES + j % 2 * HALF_PANEL)
    if (s->resume) {
      EACH_OUTPUT sums[i][j] = load(OUTPUT);
    } else {
      EACH_OUTPUT sums[i][j] = splat(0);
    }
    const float *x = s->x, *end = x + s->depth, *column = s->panel + lane;
    for (uintptr_t ahead = s->next.at; x < end; ahead += s->next.skip) {
      const float *stop = x + min_size(MATRIX_PANEL, end - x);
      do {
        Floats weights[2 * STRIPS];
        prefetch((const void *)ahead);
        // A float32 column is two cache lines.
        if (!bfloat16) prefetch((const void *)(ahead + step / 2));
        UNROLL for (int j = 0; j < 2 * strips; j++) weights[j] = widen(bfloat16, column + j / 2 * LANES, j % 2);
        EACH_OUTPUT sums[i][j] = fused(splat(x[i * x_row]), weights[j], sums[i][j]);
        column += column_words(bfloat16);
        ahead += step;
      } while (++x < stop);
    }
    EACH_OUTPUT store(OUTPUT, sums[i][j]);
  }
}

#define TILE_CASE(n)                                                                                                   \
  case n:                                                                                                              \
    if (n <= LINEAR_TOKENS && bfloat16) linear_tile(n, 1, s);                                                          \
    else if (n <= LINEAR_TOKENS) linear_tile(n, 0, s);                                                                 \
    break;

NOINLINE void any_linear_tile(Size tokens, int bfloat16, const Sweep *s) {
  switch (tokens) { TILE_CASE(1) TILE_CASE(2) TILE_CASE(3) TILE_CASE(4) TILE_CASE(5) TILE_CASE(6) TILE_CASE(7) TILE_CASE(8) }
}

// Multiplies every token by one panel, a tile at a time. Only the first `width` outputs of the panel exist.
static void sweep_panel(Sweep s, Size tokens, Size width, int bfloat16) {
  for (Size tiles = ceil_div(tokens, LINEAR_TOKENS); tiles > 0; tiles--) {
    // The last two tiles are evened out: nine tokens are faster as five and four than as eight and one.
    Size now = tiles > 2 ? LINEAR_TOKENS : tiles == 2 ? (tokens + 1) / 2 : tokens;
    if (width >= MATRIX_PANEL) {
      any_linear_tile(now, bfloat16, &s);
    } else {
      float staged[LINEAR_TOKENS][MATRIX_PANEL] = {{0}};
      Sweep padded = s;
      padded.out = staged[0], padded.out_row = MATRIX_PANEL;
      for (Size i = 0; s.resume && i < now; i++) __builtin_memcpy(staged[i], s.out + i * s.out_row, width * sizeof(float));
      any_linear_tile(now, bfloat16, &padded);
      for (Size i = 0; i < now; i++) __builtin_memcpy(s.out + i * s.out_row, staged[i], width * sizeof(float));
    }
    tokens -= now, s.x += now * s.x_row, s.out += now * s.out_row, s.next.at += s.next.tile_step;
  }
}

// A product with `rows` rows of a matrix, from the start of a panel on.
typedef struct {
  const Matrix *matrix;
  Size first_panel, rows;
  float *out;
  const float *x;
  Size out_row, x_row, tokens;
  // For the transpose: whether to add to `out`.
  int resume;
} Linear;

// A product with few tokens takes as long as reading the matrix.
INLINE double linear_work(const Linear *l) { return (double)l->rows * l->matrix->columns * (l->tokens + ELEMENT_WORK); }

static void forward_panel(const void *argument, Size item, float *workspace) {
  const Linear *l = argument;
  const Matrix *m = l->matrix;
  const Size bytes = column_words(m->bfloat16) * sizeof(float), tiles = ceil_div(l->tokens, LINEAR_TOKENS);
  for (Size k = 0; k < m->columns; k += LINEAR_DEPTH) {
    const Size depth = min_size(LINEAR_DEPTH, m->columns - k);
    const float *panel = read_columns(m, l->first_panel + item, k, depth, workspace);
    const Size step = ceil_div(bytes, tiles);
    const Prefetch next = {(uintptr_t)panel + (tiles > 1 ? depth * bytes : 4096), step, 0, depth * step};
    Sweep s = {l->out + item * MATRIX_PANEL, l->x + k, panel, l->out_row, l->x_row, depth, k > 0, next};
    sweep_panel(s, l->tokens, l->rows - item * MATRIX_PANEL, m->bfloat16);
  }
}

static void multiply_forward(const Linear *l, Host *host) {
  parallel_for(host, forward_panel, l, ceil_div(l->rows, MATRIX_PANEL), linear_work(l));
}

// Turns a panel's width of columns into as many float32 columns of a panel of the transpose.
INLINE void transpose_square(int bfloat16, float *to, const float *from) {
  for (int k = 0; k < MATRIX_PANEL; k += LANES)
    for (int lane = 0; lane < column_words(bfloat16); lane += LANES) {
      Floats block[LANES];
      UNROLL for (int i = 0; i < LANES; i++) block[i] = load(from + (k + i) * column_words(bfloat16) + lane);
      transpose(block);
      UNROLL for (int i = 0; i < LANES; i++) {
        float *at = to + (lane + i) * MATRIX_PANEL + k;
        store(at, bfloat16 ? (Floats)((Bits)block[i] << 16) : block[i]);
        if (bfloat16) store(at + HALF_PANEL * MATRIX_PANEL, (Floats)((Bits)block[i] & 0xffff0000u));
      }
    }
}

static void transposed_panel(const void *argument, Size item, float *workspace) {
  const Linear *l = argument;
  const Matrix *m = l->matrix;
  const Size column = item * MATRIX_PANEL, width = min_size(MATRIX_PANEL, m->columns - column);
  const Size words = column_words(m->bfloat16);
  float *padded = workspace + LINEAR_DEPTH * MATRIX_PANEL;
  if (width < MATRIX_PANEL) clear(padded, MATRIX_PANEL * words);
  for (Size row = 0; row < l->rows; row += LINEAR_DEPTH) {
    const Size depth = min_size(LINEAR_DEPTH, l->rows - row);
    for (Size i = 0; i < depth; i += MATRIX_PANEL) {
      const float *from = read_columns(m, l->first_panel + (row + i) / MATRIX_PANEL, column, width, padded);
      if (width < MATRIX_PANEL && from != padded) from = __builtin_memcpy(padded, from, width * words * sizeof(float));
      if (m->bfloat16) transpose_square(1, workspace + i * MATRIX_PANEL, from);
      else transpose_square(0, workspace + i * MATRIX_PANEL, from);
    }
    // Prefetch what comes next: the following rows of these columns, or else the first rows of the following columns.
    const int last = row + depth == l->rows;
    const Size first = last ? panel_start(m, l->first_panel, column + width)
                            : panel_start(m, l->first_panel + (row + depth) / MATRIX_PANEL, column);
    const Size bytes = words * sizeof(float), step = ceil_div(bytes, ceil_div(l->tokens, LINEAR_TOKENS)), tile_step = MATRIX_PANEL * step;
    const Prefetch next = {STREAMS ? 0 : (uintptr_t)read_source(&m->source, first, 0, NULL), step,
                           m->columns * bytes - tile_step, tile_step};
    Sweep s = {l->out + column, l->x + row, workspace, l->out_row, l->x_row, depth, l->resume || row > 0, next};
    sweep_panel(s, l->tokens, width, 0);
  }
}

static void multiply_transposed(const Linear *l, Host *host) {
  parallel_for(host, transposed_panel, l, ceil_div(l->matrix->columns, MATRIX_PANEL), linear_work(l));
}

static void linear(enum Direction direction, float *const *refs, Source weights, const int32_t *p, Host *host) {
  const Matrix matrix = {weights, p[1], p[2], p[3] != 0};
  const Size count = read_count(refs[3], p[0]);
  const Size inputs = direction == FORWARD ? p[2] : p[1], outputs = direction == FORWARD ? p[1] : p[2];
  const Linear l = {&matrix, 0, matrix.rows, refs[0], refs[1], outputs, inputs, count, 0};
  if (count > 0) (direction == FORWARD ? multiply_forward : multiply_transposed)(&l, host);
  clear(refs[0] + count * outputs, (p[0] - count) * outputs);
}

#endif
