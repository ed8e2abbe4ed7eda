// The log-probability of one token per row, a block of the vocabulary at a time. Its gradient with respect to the
// hidden state, (matrix[target] - softmax . matrix) / temperature, is accumulated while each block's logits are in the
// scratch.
#include "linear.h"
#include "softmax.h"

// A row's running state, which follows its logits in the scratch.
typedef struct {
  SoftmaxTotals totals;
  float target_logit;
  int32_t target;
} RowState;
_Static_assert(sizeof(RowState) <= (LOGIT_ROW - LOGIT_BLOCK) * sizeof(float), "a row must have room for its state");

typedef struct {
  const Linear *logits;
  float *gradient;
  float scale;
} LogitBlock;

INLINE RowState *state_of(float *scratch, Size row) { return (RowState *)(scratch + row * LOGIT_ROW + LOGIT_BLOCK); }

static void update_row(const void *argument, Size row, float *workspace) {
  const LogitBlock *block = argument;
  const Linear *l = block->logits;
  (void)workspace;
  float *logits = l->out + row * LOGIT_ROW;
  RowState *state = state_of(l->out, row);
  const Size target = (Size)state->target - l->first_panel * MATRIX_PANEL, width = l->matrix->columns;
  if (target >= 0 && target < l->rows) state->target_logit = logits[target] * block->scale;
  const float rescale = update_softmax(&state->totals, logits, l->rows, block->scale);
  if (block->gradient && rescale != 1) scale_row(block->gradient + row * width, width, rescale);
}

// Turns the softmax-weighted sum of the matrix's rows into the gradient.
static void finish_gradient(float *gradient, const Matrix *m, Size target, float sum, float scale, float *workspace) {
  const Size lane = target % MATRIX_PANEL, words = column_words(m->bfloat16);
  for (Size first = 0; first < m->columns; first += LINEAR_DEPTH) {
    const Size depth = min_size(LINEAR_DEPTH, m->columns - first);
    const uint32_t *word = (const uint32_t *)read_columns(m, target / MATRIX_PANEL, first, depth, workspace) + lane % words;
    for (Size k = 0; k < depth; k++, gradient++) {
      union {
        uint32_t bits;
        float value;
      } weight = {word[k * words]};
      if (m->bfloat16) weight.bits = lane < HALF_PANEL ? weight.bits << 16 : weight.bits & 0xffff0000u;
      *gradient = (weight.value - *gradient / sum) * scale;
    }
  }
}

static enum Status log_probs(float *const *refs, int has_gradient, Source weights, const int32_t *p, Host *host) {
  float *out = refs[0], *scratch = refs[1], *gradient = has_gradient ? refs[2] : NULL;
  float *const *inputs = refs + 2 + has_gradient;
  const Matrix matrix = {weights, p[1], p[2], p[3] != 0};
  const Size count = read_count(inputs[4], p[0]), width = matrix.columns;
  const float scale = 1 / inputs[3][0];
  for (Size row = 0; row < count; row++) {
    Size target = read_index(inputs[2], row);
    if (target < 0 || target >= matrix.rows) return STATUS_BAD_INDEX;
    *state_of(scratch, row) = (RowState){NO_SCORES, 0, (int32_t)target};
  }
  clear(out, p[0]);
  if (gradient) clear(gradient, p[0] * width);

  for (Size first = 0; count > 0 && first < matrix.rows; first += LOGIT_BLOCK) {
    const Size panel = first / MATRIX_PANEL, rows = min_size(LOGIT_BLOCK, matrix.rows - first);
    const Linear logits = {&matrix, panel, rows, scratch, inputs[0], LOGIT_ROW, width, count, 0};
    multiply_forward(&logits, host);
    parallel_for(host, update_row, &(LogitBlock){&logits, gradient, scale}, count, (double)count * rows * ELEMENT_WORK);
    if (gradient) multiply_transposed(&(Linear){&matrix, panel, rows, gradient, scratch, width, LOGIT_ROW, count, 1}, host);
  }

  for (Size row = 0; row < count; row++) {
    const RowState state = *state_of(scratch, row);
    // The target is checked again, since nothing proves that a plan keeps its scratch apart from its results.
    if (state.target < 0 || state.target >= matrix.rows) return STATUS_BAD_INDEX;
    out[row] = state.target_logit - state.totals.max - logarithm(splat(state.totals.sum))[0];
    if (gradient) finish_gradient(gradient + row * width, &matrix, state.target, state.totals.sum, scale, host->workspace);
  }
  return STATUS_OK;
}
