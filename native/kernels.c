// Runs a plan. This file is compiled once per instruction set, each time with another name for RUN_PLAN.
#include "attention.h"
#include "convolution.h"
#include "linear.h"
#include "logprobs.h"
#include "map.h"
#include "move.h"
#include "norm.h"
#include "plan.h"
#include "pooling.h"
#include "product.h"
#include "reduce.h"
#include "rotate.h"

// Runs the instructions. It is not inlined, so that no arithmetic can move across the change of the denormal mode.
static __attribute__((noinline)) enum Status interpret(const int32_t *plan, void *const *slots, Host *host) {
  const int32_t *end = plan + plan[0];
  for (const int32_t *word = plan + PLAN_HEADER + 2 * plan[1]; word < end;) {
    const int32_t op = word[0], kind = word[1], count = word[2];
    const int32_t *references = word + INSTRUCTION_HEADER, *p = references;
    float *refs[MAX_REFERENCES];
    for (int i = 0; i < count; i++, p += 2) {
      int32_t width = plan[PLAN_HEADER + 2 * p[0] + 1];
      refs[i] = (float *)((uintptr_t)slots[p[0]] + (uintptr_t)p[1] * width);
    }
    word = p + word[3];

    switch ((enum Op)op) {
    case OP_COPY:
      copy(refs[0], refs[1], p[0], p + 1);
      break;
    case OP_MAP:
      map(kind, refs, p, host);
      break;
    case OP_REDUCE:
      reduce(kind, refs[0], refs[1], p, host);
      break;
    case OP_SCAN:
      scan(kind, refs[0], refs[1], p);
      break;
    case OP_PRODUCT:
      product(kind, refs, count == 4 ? refs[3] : NULL, p, host);
      break;
    case OP_CONVOLVE:
      convolve(kind, refs, count == 4 ? refs[3] : NULL, p, host);
      break;
    case OP_CONVOLVE_GRAD:
      convolve_gradient(refs, p, host);
      break;
    case OP_POOL:
    case OP_POOL_GRAD:
      pooling(kind, op == OP_POOL_GRAD, refs, p, host);
      break;
    case OP_GATHER:
      if (gather(refs[0], refs[1], (const int32_t *)refs[2], p)) return STATUS_BAD_INDEX;
      break;
    case OP_SEGMENT_SUM:
      segment_sum(refs[0], refs[1], (const int32_t *)refs[2], p);
      break;
    case OP_ADAM:
      adam(refs, p[0]);
      break;
    case OP_FROM_BYTES:
      for (Size i = 0, n = p[0]; i < n; i++) refs[0][i] = (float)(((const uint8_t *)refs[1])[i] != 0);
      break;
    case OP_TO_BYTES:
      for (Size i = 0, n = p[0]; i < n; i++) ((uint8_t *)refs[0])[i] = refs[1][i] != 0;
      break;
    case OP_LINEAR:
      linear(kind, refs, source_of(slots, references, 2), p, host);
      break;
    case OP_LOG_PROBS:
      if (log_probs(refs, count == 8, source_of(slots, references, count - 4), p, host)) return STATUS_BAD_INDEX;
      break;
    case OP_NORM:
    case OP_NORM_GRAD:
      norm(kind, op == OP_NORM_GRAD, refs, p, host);
      break;
    case OP_ROTATE:
      rotate(kind, refs, p, host);
      break;
    case OP_ATTENTION:
      if (attention(refs, source_of(slots, references, count - 2), source_of(slots, references, count - 1), p, host))
        return STATUS_BAD_INDEX;
      break;
    case OP_ATTENTION_GRAD:
      if (attention_gradient(refs, p, host)) return STATUS_BAD_INDEX;
      break;
    }
  }
  return STATUS_OK;
}

int RUN_PLAN(const int32_t *plan, void *const *slots, Host *host) {
  uint64_t mode = flush_denormals();
  enum Status status = interpret(plan, slots, host);
  restore_denormals(mode);
  return status;
}
