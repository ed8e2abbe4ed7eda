// The log-probability of one token per row, a block of the vocabulary at a time. Its slope with respect to the hidden
// state, (matrix[target] - softmax . matrix) / temperature, is gathered while each block's logits are at hand.
#include "linear.h"
#include "softmax.h"

// What follows a row's logits in the scratch.
typedef struct {
  Totals totals;
  float target_logit;
  int32_t target;
} Tally;
_Static_assert(sizeof(Tally) <= (LOGIT_ROW - LOGIT_BLOCK) * sizeof(float), "a tally must fit its row");

typedef struct {
  const Linear *logits;
  float *slope;
  float scale;
} LogitBlock;

INLINE Tally *tally_of(float *scratch, Size row) { return (Tally *)(scratch + row * LOGIT_ROW + LOGIT_BLOCK); }

static void absorb_logits(const void *argument, Size row, float *workspace) {
  const LogitBlock *block = argument;
  const Linear *l = block->logits;
  (void)workspace;
  float *logits = l->out + row * LOGIT_ROW;
  Tally *tally = tally_of(l->out, row);
  const Size target = (Size)tally->target - l->first_panel * MATRIX_PANEL, width = l->matrix->columns;
  if (target >= 0 && target < l->rows) tally->target_logit = logits[target] * block->scale;
  const float shrink = absorb_scores(&tally->totals, logits, l->rows, block->scale);
  if (block->slope && shrink != 1) scale_row(block->slope + row * width, width, shrink);
}

// Turns the weighted sum of the matrix's rows into the slope.
static void finish_slope(float *slope, const Matrix *m, Size target, float sum, float scale, float *workspace) {
  const Size lane = target % MATRIX_PANEL, words = column_words(m->bfloat16);
  for (Size first = 0; first < m->columns; first += LINEAR_DEPTH) {
    const Size depth = smaller(LINEAR_DEPTH, m->columns - first);
    const uint32_t *word = (const uint32_t *)borrow_columns(m, target / MATRIX_PANEL, first, depth, workspace) + lane % words;
    for (Size k = 0; k < depth; k++, slope++) {
      union {
        uint32_t bits;
        float value;
      } weight = {word[k * words]};
      if (m->bfloat16) weight.bits = lane < HALF_PANEL ? weight.bits << 16 : weight.bits & 0xffff0000u;
      *slope = (weight.value - *slope / sum) * scale;
    }
  }
}

static enum Status log_probs(float *const *refs, int sloped, Source weights, const int32_t *p, Host *host) {
  float *out = refs[0], *scratch = refs[1], *slope = sloped ? refs[2] : NULL;
  float *const *inputs = refs + 2 + sloped;
  const Matrix matrix = {weights, p[1], p[2], p[3] != 0};
  const Size count = read_count(inputs[4], p[0]), width = matrix.columns;
  const float scale = 1 / inputs[3][0];
  for (Size row = 0; row < count; row++) {
    Size target = read_index(inputs[2], row);
    if (target < 0 || target >= matrix.rows) return STATUS_BAD_INDEX;
    *tally_of(scratch, row) = (Tally){NO_SCORES, 0, (int32_t)target};
  }
  clear(out, p[0]);
  if (slope) clear(slope, p[0] * width);

  for (Size first = 0; count > 0 && first < matrix.rows; first += LOGIT_BLOCK) {
    const Size panel = first / MATRIX_PANEL, rows = smaller(LOGIT_BLOCK, matrix.rows - first);
    const Linear logits = {&matrix, panel, rows, scratch, inputs[0], LOGIT_ROW, width, count, 0};
    multiply_forward(&logits, host);
    share(host, absorb_logits, &(LogitBlock){&logits, slope, scale}, count, (double)count * rows * ELEMENT_WORK);
    if (slope) multiply_transposed(&(Linear){&matrix, panel, rows, slope, scratch, width, LOGIT_ROW, count, 1}, host);
  }

  for (Size row = 0; row < count; row++) {
    const Tally tally = *tally_of(scratch, row);
    // Checked again, since nothing proves that a plan keeps its scratch apart from its results.
    if (tally.target < 0 || tally.target >= matrix.rows) return STATUS_BAD_INDEX;
    out[row] = tally.target_logit - tally.totals.peak - logarithm(splat(tally.totals.sum))[0];
    if (slope) finish_slope(slope + row * width, &matrix, tally.target, tally.totals.sum, scale, host->workspace);
  }
  return STATUS_OK;
}
