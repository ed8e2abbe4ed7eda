// The windows that convolutions and pooling slide over images. An element of a window lies at the sum of two offsets,
// its window's and its own, so no window is ever copied. Each offset comes from a grid: three (length, stride) pairs.
#ifndef FINCH_WINDOWS_H
#define FINCH_WINDOWS_H

#include "parallel.h"

INLINE Size grid_size(const int32_t *grid) { return (Size)grid[0] * grid[2] * grid[4]; }

// Writes the offsets of `count` positions of a grid, from position `first` on.
static void list_offsets(int32_t *offsets, const int32_t *grid, Size first, Size count) {
  const Size middle = grid[2], inner = grid[4], stride = grid[5];
  Size i = first / inner / middle, j = first / inner % middle, k = first % inner;
  for (const int32_t *end = offsets + count; offsets < end; k = 0) {
    const Size line = i * grid[1] + j * grid[3], stop = min_size(inner, k + (end - offsets));
    for (; k < stop; k++) *offsets++ = (int32_t)(line + k * stride);
    if (++j == middle) j = 0, i++;
  }
}

#endif
