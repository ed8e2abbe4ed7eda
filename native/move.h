// Kernels that move elements. Indices are data, so they are checked here, as the plan runs.
#ifndef FINCH_MOVE_H
#define FINCH_MOVE_H

#include "plan.h"
#include "vector.h"

INLINE void copy_line(float *to, Size to_stride, const float *from, Size from_stride, Size length) {
  Size i = 0;
  if (to_stride == 1 && from_stride == 1) {
    for (; i + LANES <= length; i += LANES) store(to + i, load(from + i));
  } else if (to_stride == 1 && from_stride == 0) {
    for (Floats x = splat(*from); i + LANES <= length; i += LANES) store(to + i, x);
  }
  _Pragma("GCC unroll 4") for (; i < length; i++) ((uint32_t *)to)[i * to_stride] = ((const uint32_t *)from)[i * from_stride];
}

static void copy(float *to, const float *from, int rank, const int32_t *axes) {
  if (rank == 1) {
    copy_line(to, axes[1], from, axes[2], axes[0]);
    return;
  }
  const Size length = axes[0], to_stride = axes[1], from_stride = axes[2];
  for (Size i = 0; i < length; i++, to += to_stride, from += from_stride) {
    if (rank == 2) copy_line(to, axes[4], from, axes[5], axes[3]);
    else copy(to, from, rank - 1, axes + 3);
  }
}

static enum Status gather(float *out, const float *x, const int32_t *indices, const int32_t *p) {
  const Size batch = p[0], outer = p[1], length = p[2], count = p[3], inner = p[4];
  for (Size b = 0; b < batch; b++, indices += count)
    for (Size o = 0; o < outer; o++, x += length * inner)
      for (Size i = 0; i < count; i++, out += inner) {
        // The index is read exactly once, since another thread may be writing to a shared buffer.
        Size index = ((const volatile int32_t *)indices)[i];
        if (index < 0 || index >= length) return STATUS_BAD_INDEX;
        if (inner == 1) *(uint32_t *)out = ((const uint32_t *)x)[index];
        else copy_line(out, 1, x + index * inner, 1, inner);
      }
  return STATUS_OK;
}

// Rows whose id is out of range are dropped, as in TF.js.
static void segment_sum(float *out, const float *x, const int32_t *ids, const int32_t *p) {
  const Size count = p[0], inner = p[1], segments = p[2];
  const float zero = 0;
  copy_line(out, 1, &zero, 0, segments * inner);
  for (Size i = 0; i < count; i++, x += inner) {
    Size id = ((const volatile int32_t *)ids)[i], j = 0;
    if (id < 0 || id >= segments) continue;
    float *sum = out + id * inner;
    for (; j + LANES <= inner; j += LANES) store(sum + j, load(sum + j) + load(x + j));
    for (; j < inner; j++) sum[j] += x[j];
  }
}

#endif
