// Large read-only operands. WebAssembly can't address JavaScript's arrays, and a copy of a model in each thread would
// not fit, so there a kernel asks for each piece as it needs it. The addon reads them in place.
#ifndef FINCH_SOURCE_H
#define FINCH_SOURCE_H

#include "vector.h"

#if defined(__wasm__)
enum { STREAMS = 1 };
__attribute__((import_module("host"), import_name("fetch"))) void fetch(int32_t slot, Size at, Size count, float *to);
#else
enum { STREAMS = 0 };
INLINE void fetch(int32_t slot, Size at, Size count, float *to) { (void)slot, (void)at, (void)count, (void)to; }
#endif

typedef struct {
  // The slot's address, or NULL if the slot is streamed.
  float *array;
  int32_t slot, offset;
} Source;

INLINE Source source_of(void *const *slots, const int32_t *references, int index) {
  return (Source){slots[references[2 * index]], references[2 * index], references[2 * index + 1]};
}

INLINE int is_streamed(const Source *source) { return STREAMS && !source->array; }

// Returns the address of `count` floats from `at` on. If the source is streamed, they are first copied to `staging`.
INLINE float *read_source(const Source *source, Size at, Size count, float *staging) {
  if (!is_streamed(source)) return source->array + source->offset + at;
  fetch(source->slot, source->offset + at, count, staging);
  return staging;
}

#endif
