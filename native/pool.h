// Threads that share a large product with the calling thread. Each JavaScript thread has a pool of its own.
#ifndef FINCH_POOL_H
#define FINCH_POOL_H

#include "plan.h"
#include <pthread.h>

typedef struct {
  struct Pool *pool;
  pthread_t thread;
  float *workspace;
  int part;
  // Set by the caller and cleared by the worker.
  _Atomic int busy;
} Worker;

typedef struct Pool {
  Host host;
  pthread_mutex_t lock;
  pthread_cond_t changed;
  Task *task;
  const void *argument;
  int parts, stopping;
  // The calling thread does part 0, so the first entry is unused.
  Worker workers[MAX_THREADS];
} Pool;

// Returns whether there was memory for the workspace. pool_close is needed either way.
int pool_open(Pool *pool);
// Starts or stops workers. Returns the number of threads, which is lower than asked if the system has no more.
int pool_resize(Pool *pool, int threads);
void pool_close(Pool *pool);

// Memory on a cache-line boundary, to be released with `free`.
void *allocate_aligned(size_t bytes);

#endif
