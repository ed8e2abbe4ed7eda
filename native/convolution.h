// Convolutions, as matrix products with one operand addressed through windows.
#include "product.h"
#include "windows.h"

// A block of a product whose left operand has the element (i, k) at x + rows[i] + depths[k].
typedef struct {
  float *c;
  const float *x, *panel, *bias;
  const int32_t *rows, *depths;
  Size m, k, c_row;
  int relu, resume;
} WindowBlock;

// As in a product, each element of the result is one chain of multiply-adds in order of k.
INLINE void window_tile(int rows, int vectors, const WindowBlock *p, Size first, Size last) {
  const Size c_row = p->c_row;
  const float *a[8], *b = p->panel;
  float *c = p->c + first * c_row;
  Floats sums[8][8];
  UNROLL for (int i = 0; i < rows; i++) a[i] = p->x + p->rows[first + i];
  if (p->resume) {
    EACH_SUM sums[i][j] = READ(c + i * c_row);
  } else {
    EACH_SUM sums[i][j] = splat(0);
  }
  const int32_t *depth = p->depths, *end = depth + p->k;
  do {
    const Size at = *depth;
    Floats row[8];
    UNROLL for (int j = 0; j < vectors; j++) row[j] = load(b + j * LANES);
    EACH_SUM sums[i][j] = fused(splat(a[i][at]), row[j], sums[i][j]);
    b += vectors * LANES;
  } while (++depth < end);
  if (p->bias) {
    EACH_SUM sums[i][j] += READ(p->bias);
  }
  if (p->relu) {
    EACH_SUM sums[i][j] = at_least(sums[i][j], splat(0));
  }
  EACH_SUM store_part(c + i * c_row + j * LANES, sums[i][j], j < vectors - 1 ? LANES : last);
}

// Calls `tile` on the largest tiles that cover the rows of a block, from top to bottom.
#define SWEEP(tile, vectors, p, last)                                                                                  \
  Size i = 0;                                                                                                          \
  for (; i + TILE_ROWS <= p->m; i += TILE_ROWS) tile(TILE_ROWS, vectors, p, i, last);                                  \
  if (TILE_ROWS > 4 && i + 4 <= p->m) tile(4, vectors, p, i, last), i += 4;                                            \
  if (i + 2 <= p->m) tile(2, vectors, p, i, last), i += 2;                                                             \
  if (i < p->m) tile(1, vectors, p, i, last);

NOINLINE void window_sweep_whole(const WindowBlock *p) { SWEEP(window_tile, TILE_VECTORS, p, LANES) }
NOINLINE void window_sweep_narrow(const WindowBlock *p, Size last) { SWEEP(window_tile, 1, p, last) }

typedef struct {
  float *out;
  const float *x, *b, *bias;
  const int32_t *params;
  int relu;
  // The rows, or for the input's gradient the images, that a thread takes at a time.
  Size band;
} Convolution;

static void convolve_band(const void *argument, Size item, float *workspace) {
  const Convolution *whole = argument;
  const int32_t *row_grid = whole->params, *depth_grid = row_grid + GRID;
  const Size n = whole->params[2 * GRID], depth = grid_size(depth_grid), first = item * whole->band;
  const Size step = ceil_div(depth, ceil_div(depth, BLOCK_DEPTH));
  int32_t rows[BLOCK_ROWS], depths[BLOCK_DEPTH];
  WindowBlock p = {.x = whole->x, .panel = workspace, .rows = rows, .depths = depths, .c_row = n};
  p.m = min_size(whole->band, grid_size(row_grid) - first);
  list_offsets(rows, row_grid, first, p.m);
  for (Size k = 0; k < depth; k += p.k) {
    p.k = min_size(step, depth - k);
    list_offsets(depths, depth_grid, k, p.k);
    const int ends = k + p.k == depth;
    p.resume = k > 0, p.relu = ends && whole->relu;
    for (Size j = 0, columns; j < n; j += columns) {
      const Size width = n - j >= PANEL ? PANEL : LANES;
      columns = min_size(width, n - j);
      pack_panel(workspace, width, whole->b + k * n + j, p.k, columns, n, 1);
      p.c = whole->out + first * n + j;
      p.bias = ends && whole->bias ? whole->bias + j : NULL;
      if (width == PANEL) window_sweep_whole(&p);
      else window_sweep_narrow(&p, columns);
    }
  }
}

// With windows as rows and a filter as b, this is a convolution. With the grids swapped and dy as b, it is the filter's
// gradient.
static void convolve(enum ProductKind kind, float *const *refs, const float *bias, const int32_t *p, Host *host) {
  const Size m = grid_size(p), n = p[2 * GRID];
  const double work = (double)m * (n < LANES ? LANES : n) * grid_size(p + GRID);
  const Size threads = threads_for(host, work), bands = ceil_div(ceil_div(m, BLOCK_ROWS), threads) * threads;
  const Convolution whole = {refs[0], refs[1], refs[2], bias, p, kind == PRODUCT_RELU,
                             ceil_div(ceil_div(m, bands), TILE_ROWS) * TILE_ROWS};
  parallel_for(host, convolve_band, &whole, ceil_div(m, whole.band), work);
}

// A block of dy times the filter's transpose, whose row i is added to the image at dx + rows[i].
typedef struct {
  float *dx;
  const float *dy, *panel;
  const int32_t *rows;
  Size m, k, dy_row;
} ScatterBlock;

INLINE void scatter_tile(int rows, int vectors, const ScatterBlock *p, Size first, Size last) {
  const Size dy_row = p->dy_row;
  const float *a = p->dy + first * dy_row, *b = p->panel;
  Floats sums[8][8];
  EACH_SUM sums[i][j] = splat(0);
  Size k = p->k;
  do {
    Floats row[8];
    UNROLL for (int j = 0; j < vectors; j++) row[j] = load(b + j * LANES);
    EACH_SUM sums[i][j] = fused(splat(a[i * dy_row]), row[j], sums[i][j]);
    a++, b += vectors * LANES;
  } while (--k);
  float *dx = p->dx;
  const int32_t *offsets = p->rows + first;
  // Windows overlap, so each row is stored before the next is read.
  EACH_SUM {
    float *c = dx + offsets[i];
    store_part(c + j * LANES, READ(c) + sums[i][j], j < vectors - 1 ? LANES : last);
  }
}

NOINLINE void scatter_sweep_whole(const ScatterBlock *p) { SWEEP(scatter_tile, TILE_VECTORS, p, LANES) }
NOINLINE void scatter_sweep_narrow(const ScatterBlock *p, Size last) { SWEEP(scatter_tile, 1, p, last) }

// Windows per block: enough to pay for transposing the filter, and few enough that their images stay in the
// second-level cache.
enum { SCATTER_ROWS = 768 };

// A block is some whole images, or a fixed range of one, so the order of an image's sums is the same in any batch.
static void scatter_band(const void *argument, Size item, float *workspace) {
  const Convolution *whole = argument;
  const int32_t *windows = whole->params, *taps = windows + GRID;
  const Size n = whole->params[2 * GRID], per_image = (Size)windows[2] * windows[4], line = (Size)taps[2] * taps[4];
  const Size image = item * whole->band, images = min_size(whole->band, windows[0] - image);
  int32_t rows[SCATTER_ROWS];
  ScatterBlock p = {.panel = workspace, .rows = rows, .dy_row = n};
  clear(whole->out + image * windows[1], images * windows[1]);
  for (Size first = image * per_image, end = first + images * per_image; first < end; first += p.m) {
    p.m = min_size(SCATTER_ROWS, end - first);
    list_offsets(rows, windows, first, p.m);
    for (Size y = 0; y < taps[0]; y++)
      for (Size j = 0, columns; j < line; j += columns) {
        const Size width = line - j >= PANEL ? PANEL : LANES;
        columns = min_size(width, line - j);
        p.dx = whole->out + y * taps[1] + j;
        for (Size k = 0; k < n; k += p.k) {
          p.k = min_size(BLOCK_DEPTH, n - k);
          p.dy = whole->x + first * n + k;
          pack_panel(workspace, width, whole->b + (y * line + j) * n + k, p.k, columns, 1, n);
          if (width == PANEL) scatter_sweep_whole(&p);
          else scatter_sweep_narrow(&p, columns);
        }
      }
  }
}

static void convolve_gradient(float *const *refs, const int32_t *p, Host *host) {
  const double work = (double)grid_size(p) * grid_size(p + GRID) * p[2 * GRID];
  const Size threads = threads_for(host, work), fitting = SCATTER_ROWS / ((Size)p[2] * p[4]);
  const Size bands = ceil_div(ceil_div(p[0], fitting ? fitting : 1), threads) * threads;
  const Convolution whole = {refs[0], refs[1], refs[2], NULL, p, 0, ceil_div(p[0], bands)};
  parallel_for(host, scatter_band, &whole, ceil_div(p[0], whole.band), work);
}
