// The format of a plan, which src/engine/instructions.ts mirrors.
//
// A plan is an array of 32-bit words:
//   its length, the number of slots, (elements, bytes per element) for each slot, then the instructions.
// An instruction is:
//   op, kind, the number of references, the number of parameters, (slot, offset) per reference, the parameters.
// Results come first among the references. Slot 0 is the scratch arena, slot 1 the constants, the rest are bound.
// Booleans are the floats 0 and 1 everywhere but in bound arrays.
#ifndef FINCH_PLAN_H
#define FINCH_PLAN_H

#include <stddef.h>
#include <stdint.h>

enum { PLAN_HEADER = 2, INSTRUCTION_HEADER = 4, MAX_REFERENCES = 11, MAX_RANK = 8, GRID = 6, MAX_THREADS = 64 };

enum Op {
  OP_COPY,        // out, x               rank, (length, out stride, x stride) per axis
  OP_MAP,         // out, 1 to 3 inputs   rows, columns, (row stride, column stride of 0 or 1) per input
  OP_REDUCE,      // out, x               outer, length, inner, whether the axis is the tensor's last
  OP_SCAN,        // out, x               outer, length, inner, exclusive, reverse
  OP_PRODUCT,     // out, a, b, [bias or activations]      batch, m, n, k, a's three strides, b's three strides
  OP_GATHER,      // out, x, indices      batch, outer, length, count, inner
  OP_SEGMENT_SUM, // out, x, ids          count, inner, segments
  OP_ADAM,        // params, m, v (new), params, m, v, grads, settings      count
  OP_FROM_BYTES,  // out, x               count
  OP_TO_BYTES,    // out, x               count

  // A matrix is packed as src/engine/frozen.ts describes. `count` is one integer: the rows to compute.
  OP_LINEAR,         // out, x, matrix, count                     tokens, rows, columns, bfloat16
  OP_LOG_PROBS,      // out, scratch, [gradient], hidden, matrix, targets, temperature, count      the same
  OP_NORM,           // out, x, weight, [bias]                    rows, width, epsilon's bits
  OP_NORM_GRAD,      // out, x, weight, dy                        the same
  OP_ROTATE,         // out, x, cos, sin                          tokens, heads, half a head's size
  OP_ATTENTION,      // out, totals, scratch, q, k, v, parents, count, [past keys, past values]
                     //                                           tokens, heads, key heads, a head's size, past slots,
                     //                                           the window or 0
  OP_ATTENTION_GRAD, // dq, dk and dv, scratch, q, k, v, parents, count, out, totals, dy        the same, with no past

  // A grid is three (length, stride) pairs. Those of images are (image, row, column) and (row, column, channel).
  OP_CONVOLVE,      // out, x, b, [bias]                the grid of x's rows, that of its columns, b's columns
  OP_CONVOLVE_GRAD, // dx, dy, filter                   the grid of windows, that within one, the result's channels
  OP_POOL,          // out, x                           the same
  OP_POOL_GRAD,     // dx, dy, [x, the maxima]          the same
};

// clang-format off
#define MAP_KINDS(X)                                                                                                   \
  X(neg) X(abs) X(sign) X(square) X(sqrt) X(floor) X(ceil) X(round) X(exp) X(expm1) X(log) X(log1p)                    \
  X(tanh) X(sigmoid) X(softplus) X(erf) X(sin) X(cos) X(relu) X(elu) X(gelu) X(toInt) X(toFloat)                       \
  X(add) X(sub) X(mul) X(div) X(mod) X(pow) X(maximum) X(minimum) X(equal) X(notEqual) X(less) X(lessEqual)            \
  X(step) X(leakyRelu) X(tanhGrad) X(sigmoidGrad) X(reluGrad) X(eluGrad) X(geluGrad) X(swiglu)                         \
  X(addInt) X(subInt) X(mulInt) X(divInt) X(modInt) X(maximumInt) X(minimumInt)                                        \
  X(equalInt) X(notEqualInt) X(lessInt) X(lessEqualInt) X(select) X(swigluGrad) X(lerp)
// clang-format on

#define MAP_ENUM(name) MAP_##name,
enum MapKind { MAP_KINDS(MAP_ENUM) MAP_KIND_COUNT };

static inline int map_inputs(int kind) { return kind < MAP_add ? 1 : kind < MAP_select ? 2 : 3; }

enum ReduceKind {
  REDUCE_SUM,
  REDUCE_PROD,
  REDUCE_MAX,
  REDUCE_MIN,
  REDUCE_SUM_SQUARES,
  REDUCE_ARG_MAX,
  REDUCE_ARG_MIN,
  REDUCE_SUM_INT,
  REDUCE_MAX_INT,
  REDUCE_MIN_INT,
  REDUCE_KIND_COUNT,
};

// PRODUCT_RELU_GRAD is not for convolutions. In place of a bias it takes a relu's results, laid out as its own, and
// multiplies by the relu's slope at each.
enum ProductKind { PRODUCT_LINEAR, PRODUCT_RELU, PRODUCT_RELU_GRAD };

// The direction of a linear map or a rotation. The transpose gives the gradient.
enum Direction { FORWARD, TRANSPOSED };

enum NormKind { NORM_RMS, NORM_LAYER };

enum {
  // How many rows of a frozen matrix are stored together, as a panel.
  MATRIX_PANEL = 32,
  // The scratch of OP_LOG_PROBS has, for each token, this many logits and a cache line of running totals.
  LOGIT_BLOCK = 30 * MATRIX_PANEL,
  LOGIT_ROW = LOGIT_BLOCK + 16,
  // The scratch of OP_ATTENTION_GRAD has this many partial sums of dk and dv.
  ATTENTION_PARTIALS = 4,
  // The scratch of OP_ATTENTION has room for the past keys and values, each followed by one flag per this many slots.
  CACHE_PAGE = 16,
};

enum AdamSetting { ADAM_LR, ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON, ADAM_CORRECTION1, ADAM_CORRECTION2, ADAM_SCALE, ADAM_SETTINGS };

enum Status { STATUS_OK, STATUS_BAD_INDEX, STATUS_NO_MEMORY };

// Floats that each thread needs for packing the operands of a product.
enum { WORKSPACE_FLOATS = 96 * 1024 };

typedef void Task(const void *argument, ptrdiff_t item, float *workspace);

// What the addon or the WebAssembly module provides to a run.
typedef struct Host {
  float *workspace;
  int threads;
  // Runs the task on each item, over at most `threads` threads, and returns when all are done. Unused with one thread.
  void (*run_parallel)(struct Host *host, Task *task, const void *argument, ptrdiff_t items, int threads);
} Host;

// Runs a plan that check_plan has accepted, given the address of each slot.
typedef int RunPlan(const int32_t *plan, void *const *slots, Host *host);

// Returns 0 if every access of the plan stays inside its slot, and otherwise the position of the fault, plus one.
int32_t check_plan(const int32_t *plan, size_t length);

#endif
