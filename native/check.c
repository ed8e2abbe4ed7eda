// Proves, once per plan, that no instruction reaches outside its slots. The kernels then run unchecked.
#include "plan.h"

typedef struct {
  const int32_t *slots, *references, *params;
  int32_t kind, reference_count, param_count;
} Instruction;

// The lowest and highest offsets that a loop accesses. Doubles can't overflow here, and are exact in the valid range.
typedef struct {
  double low, high;
} Extent;

static Extent extend(Extent extent, int32_t length, int32_t stride) {
  double span = ((double)length - 1) * stride;
  if (length > 0) *(span < 0 ? &extent.low : &extent.high) += span;
  return extent;
}

// Whether reference `index` has elements of `width` bytes, and the extent from its offset lies inside its slot.
static int in_bounds(const Instruction *in, int index, Extent extent, int width) {
  const int32_t *slot = in->slots + 2 * in->references[2 * index];
  double offset = in->references[2 * index + 1];
  return slot[1] == width && offset + extent.low >= 0 && offset + extent.high < slot[0];
}

// Whether reference `index` has room for `count` 32-bit elements.
static int fits(const Instruction *in, int index, double count) { return in_bounds(in, index, (Extent){0, count - 1}, 4); }

// Whether the instruction has this many references and parameters, of which the first `lengths` are not negative.
static int has_form(const Instruction *in, int references, int params, int lengths) {
  if (in->reference_count != references || in->param_count != params) return 0;
  for (int i = 0; i < lengths; i++)
    if (in->params[i] < 0) return 0;
  return 1;
}

static int check_copy(const Instruction *in) {
  const int32_t *p = in->params;
  if (in->param_count < 1 || p[0] < 1 || p[0] > MAX_RANK || !has_form(in, 2, 1 + 3 * p[0], 0)) return 0;
  Extent to = {0, 0}, from = {0, 0};
  for (const int32_t *axis = p + 1; axis < p + in->param_count; axis += 3) {
    if (axis[0] < 1) return 0;
    to = extend(to, axis[0], axis[1]);
    from = extend(from, axis[0], axis[2]);
  }
  return in_bounds(in, 0, to, 4) && in_bounds(in, 1, from, 4);
}

static int check_map(const Instruction *in) {
  const int32_t *p = in->params;
  int inputs = map_inputs(in->kind);
  if (in->kind >= MAP_KIND_COUNT || !has_form(in, 1 + inputs, 2 + 2 * inputs, 2) || !p[0] || !p[1]) return 0;
  for (int i = 1; i <= inputs; i++) {
    if (p[2 * i + 1] != 0 && p[2 * i + 1] != 1) return 0;
    if (!in_bounds(in, i, extend(extend((Extent){0, 0}, p[0], p[2 * i]), p[1], p[2 * i + 1]), 4)) return 0;
  }
  return fits(in, 0, (double)p[0] * p[1]);
}

static int check_product(const Instruction *in) {
  const int32_t *p = in->params;
  int is_gradient = in->kind == PRODUCT_RELU_GRAD, extra = is_gradient || in->reference_count == 4;
  if (in->kind > PRODUCT_RELU_GRAD || !has_form(in, 3 + extra, 10, 4) || !p[0] || !p[1] || !p[2] || !p[3]) return 0;
  double size = (double)p[0] * p[1] * p[2];
  Extent a = extend(extend(extend((Extent){0, 0}, p[0], p[4]), p[1], p[5]), p[3], p[6]);
  Extent b = extend(extend(extend((Extent){0, 0}, p[0], p[7]), p[3], p[8]), p[2], p[9]);
  return fits(in, 0, size) && in_bounds(in, 1, a, 4) && in_bounds(in, 2, b, 4) &&
         (!extra || fits(in, 3, is_gradient ? size : p[2]));
}

// Whether the parameters are all positive.
static int has_sizes(const Instruction *in, int count) {
  for (int i = 0; i < count; i++)
    if (in->params[i] < 1) return 0;
  return 1;
}

static int fits_matrix(const Instruction *in, int index) {
  const int32_t *p = in->params;
  double panels = (p[1] - 1) / MATRIX_PANEL + 1;
  return has_sizes(in, 3) && fits(in, index, panels * p[2] * (p[3] ? MATRIX_PANEL / 2 : MATRIX_PANEL));
}

static int check_linear(const Instruction *in) {
  const int32_t *p = in->params;
  return in->kind <= TRANSPOSED && has_form(in, 4, 4, 4) && fits_matrix(in, 2) && fits(in, 3, 1) &&
         fits(in, in->kind == TRANSPOSED, (double)p[0] * p[1]) && fits(in, in->kind == FORWARD, (double)p[0] * p[2]);
}

static int check_log_probs(const Instruction *in) {
  const int32_t *p = in->params;
  int has_gradient = in->reference_count == 8, hidden = 2 + has_gradient;
  return has_form(in, 7 + has_gradient, 4, 4) && fits(in, 0, p[0]) && fits(in, 1, (double)p[0] * LOGIT_ROW) &&
         fits(in, 2, (double)p[0] * p[2]) && fits(in, hidden, (double)p[0] * p[2]) && fits_matrix(in, hidden + 1) &&
         fits(in, hidden + 2, p[0]) && fits(in, hidden + 3, 1) && fits(in, hidden + 4, 1);
}

static int check_norm(const Instruction *in, int gradient) {
  const int32_t *p = in->params;
  int has_fourth = gradient || in->kind == NORM_LAYER;
  if (in->kind > NORM_LAYER || !has_form(in, 3 + has_fourth, 3, 0) || !has_sizes(in, 2)) return 0;
  double size = (double)p[0] * p[1];
  return fits(in, 0, size) && fits(in, 1, size) && fits(in, 2, p[1]) && (!has_fourth || fits(in, 3, gradient ? size : p[1]));
}

static int check_rotate(const Instruction *in) {
  const int32_t *p = in->params;
  if (in->kind > TRANSPOSED || !has_form(in, 4, 3, 0) || !has_sizes(in, 3)) return 0;
  double angles = (double)p[0] * p[2], size = 2 * angles * p[1];
  return fits(in, 0, size) && fits(in, 1, size) && fits(in, 2, angles) && fits(in, 3, angles);
}

static int check_attention(const Instruction *in, int gradient) {
  const int32_t *p = in->params;
  if (in->param_count != 6 || !has_form(in, gradient ? 11 : p[4] ? 10 : 8, 6, 6) || !has_sizes(in, 4) || p[1] % p[2]) return 0;
  double queries = (double)p[0] * p[1] * p[3], keys = (double)p[0] * p[2] * p[3], past = (double)p[4] * p[2] * p[3];
  double totals = 2.0 * p[0] * p[1];
  if (!fits(in, 0, queries) || !fits(in, 3, queries) || !fits(in, 4, keys) || !fits(in, 5, keys) ||
      !fits(in, 6, (double)p[4] + p[0]) || !fits(in, 7, 1))
    return 0;
  if (!gradient) {
    double scratch = 2 * (past + (p[4] - 1) / CACHE_PAGE + 1);
    return fits(in, 1, totals) && (!p[4] || (fits(in, 2, scratch) && fits(in, 8, past) && fits(in, 9, past)));
  }
  return !p[4] && fits(in, 1, 2 * keys) && fits(in, 2, 2 * keys * ATTENTION_PARTIALS) && fits(in, 8, queries) &&
         fits(in, 9, totals) && fits(in, 10, queries);
}

static double grid_positions(const int32_t *grid) { return (double)grid[0] * grid[2] * grid[4]; }

// Whether the parameters are two grids and a number of channels, and both grids together stay inside a reference.
static int has_windows(const Instruction *in, int references, int index) {
  const int32_t *p = in->params;
  if (!has_form(in, references, 2 * GRID + 1, 0) || p[2 * GRID] < 1) return 0;
  Extent extent = {0, 0};
  for (int i = 0; i < 2 * GRID; i += 2) {
    if (p[i] < 1) return 0;
    extent = extend(extent, p[i], p[i + 1]);
  }
  return in_bounds(in, index, extent, 4);
}

// Whether each row of a window is one run of elements.
static int has_dense_rows(const int32_t *taps) { return taps[5] == 1 && taps[3] == taps[4]; }

// Whether the result has room for whole images, since a gradient first clears each image up to the start of the next.
static int fits_images(const Instruction *in) { return in->params[1] > 0 && fits(in, 0, (double)in->params[0] * in->params[1]); }

static int check_convolve(const Instruction *in) {
  const int32_t *p = in->params;
  int biased = in->reference_count == 4;
  return in->kind <= PRODUCT_RELU && has_windows(in, 3 + biased, 1) && fits(in, 0, grid_positions(p) * p[2 * GRID]) &&
         fits(in, 2, grid_positions(p + GRID) * p[2 * GRID]) && (!biased || fits(in, 3, p[2 * GRID]));
}

static int check_convolve_gradient(const Instruction *in) {
  const int32_t *p = in->params;
  return has_windows(in, 3, 0) && has_dense_rows(p + GRID) && fits_images(in) &&
         fits(in, 1, grid_positions(p) * p[2 * GRID]) && fits(in, 2, grid_positions(p + GRID) * p[2 * GRID]);
}

static int check_pool(const Instruction *in, int gradient) {
  const int32_t *p = in->params;
  int compares = gradient && in->kind == REDUCE_MAX, references = compares ? 4 : 2;
  if (in->kind != REDUCE_MAX && in->kind != REDUCE_SUM) return 0;
  if (!has_windows(in, references, !gradient) || !has_dense_rows(p + GRID) || p[GRID + 4] != p[2 * GRID]) return 0;
  double pooled = grid_positions(p) * p[2 * GRID];
  return fits(in, gradient, pooled) && (!gradient || fits_images(in)) &&
         (!compares || (has_windows(in, references, 2) && fits(in, 3, pooled)));
}

static int check_instruction(int32_t op, const Instruction *in) {
  const int32_t *p = in->params;
  switch (op) {
  case OP_COPY:
    return check_copy(in);
  case OP_MAP:
    return check_map(in);
  case OP_PRODUCT:
    return check_product(in);
  case OP_REDUCE:
    return in->kind < REDUCE_KIND_COUNT && has_form(in, 2, 4, 3) && p[1] > 0 && (!p[3] || p[2] == 1) &&
           fits(in, 0, (double)p[0] * p[2]) && fits(in, 1, (double)p[0] * p[1] * p[2]);
  case OP_SCAN:
    return has_form(in, 2, 5, 3) && fits(in, 0, (double)p[0] * p[1] * p[2]) &&
           fits(in, 1, (double)p[0] * p[1] * p[2]);
  case OP_GATHER:
    return has_form(in, 3, 5, 5) && fits(in, 0, (double)p[0] * p[1] * p[3] * p[4]) &&
           fits(in, 1, (double)p[0] * p[1] * p[2] * p[4]) && fits(in, 2, (double)p[0] * p[3]);
  case OP_SEGMENT_SUM:
    return has_form(in, 3, 3, 3) && fits(in, 0, (double)p[2] * p[1]) && fits(in, 1, (double)p[0] * p[1]) &&
           fits(in, 2, p[0]);
  case OP_ADAM:
    if (!has_form(in, 8, 1, 1)) return 0;
    for (int i = 0; i < 7; i++)
      if (!fits(in, i, p[0])) return 0;
    return fits(in, 7, ADAM_SETTINGS);
  case OP_FROM_BYTES:
    return has_form(in, 2, 1, 1) && fits(in, 0, p[0]) && in_bounds(in, 1, (Extent){0, p[0] - 1}, 1);
  case OP_TO_BYTES:
    return has_form(in, 2, 1, 1) && fits(in, 1, p[0]) && in_bounds(in, 0, (Extent){0, p[0] - 1}, 1);
  case OP_LINEAR:
    return check_linear(in);
  case OP_LOG_PROBS:
    return check_log_probs(in);
  case OP_NORM:
  case OP_NORM_GRAD:
    return check_norm(in, op == OP_NORM_GRAD);
  case OP_ROTATE:
    return check_rotate(in);
  case OP_ATTENTION:
  case OP_ATTENTION_GRAD:
    return check_attention(in, op == OP_ATTENTION_GRAD);
  case OP_CONVOLVE:
    return check_convolve(in);
  case OP_CONVOLVE_GRAD:
    return check_convolve_gradient(in);
  case OP_POOL:
  case OP_POOL_GRAD:
    return check_pool(in, op == OP_POOL_GRAD);
  }
  return 0;
}

int32_t check_plan(const int32_t *plan, size_t length) {
  if (length < PLAN_HEADER || length >= INT32_MAX || plan[0] != (int32_t)length) return 1;
  int32_t end = plan[0], slot_count = plan[1];
  if (slot_count < 2 || slot_count > (end - PLAN_HEADER) / 2) return 2;
  const int32_t *slots = plan + PLAN_HEADER;
  for (int32_t i = 0; i < slot_count; i++)
    if (slots[2 * i] < 0 || (slots[2 * i + 1] != 4 && slots[2 * i + 1] != 1)) return PLAN_HEADER + 2 * i + 1;

  for (int32_t at = PLAN_HEADER + 2 * slot_count; at < end;) {
    if (end - at < INSTRUCTION_HEADER) return at + 1;
    const int32_t *word = plan + at;
    Instruction in = {slots, word + INSTRUCTION_HEADER, NULL, word[1], word[2], word[3]};
    if (in.kind < 0 || in.reference_count < 0 || in.reference_count > MAX_REFERENCES) return at + 1;
    int32_t fixed = INSTRUCTION_HEADER + 2 * in.reference_count;
    if (in.param_count < 0 || in.param_count > end - at - fixed) return at + 1;
    in.params = word + fixed;
    for (int i = 0; i < in.reference_count; i++)
      if (in.references[2 * i] < 0 || in.references[2 * i] >= slot_count) return at + 1;
    if (!check_instruction(word[0], &in)) return at + 1;
    at += fixed + in.param_count;
  }
  return 0;
}
