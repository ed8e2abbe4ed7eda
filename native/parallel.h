// Splitting a kernel over threads. An item's result never depends on which thread takes it.
#ifndef FINCH_PARALLEL_H
#define FINCH_PARALLEL_H

#include "plan.h"
#include "vector.h"

enum {
  // The number of multiply-adds below which another thread costs more than it saves.
  WORK_PER_THREAD = 1 << 19,
  // The multiply-adds that take as long as passing one element through the caches.
  ELEMENT_WORK = 16,
};

INLINE int threads_for(const Host *host, double work) {
  if (host->threads == 1 || work < 2 * WORK_PER_THREAD) return 1;
  return work / WORK_PER_THREAD < host->threads ? (int)(work / WORK_PER_THREAD) : host->threads;
}

// Runs the task on each item, on as many threads as pay off. `work` is the total cost, in multiply-adds.
static void parallel_for(Host *host, Task *task, const void *argument, Size items, double work) {
  int threads = (int)min_size(threads_for(host, work), items);
  if (threads > 1) host->run_parallel(host, task, argument, items, threads);
  else
    for (Size item = 0; item < items; item++) task(argument, item, host->workspace);
}

// Reads an integer from an operand exactly once, since another thread may be writing to a shared buffer.
INLINE Size read_index(const void *indices, Size at) { return ((const volatile int32_t *)indices)[at]; }

// Reads the number of rows to compute, clamped to the range from 0 to `limit`.
INLINE Size read_count(const void *count, Size limit) {
  Size value = read_index(count, 0);
  return value < 0 ? 0 : min_size(value, limit);
}

#endif
