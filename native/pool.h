// Threads that run parts of large kernels beside the calling thread. Each JavaScript thread has a pool of its own.
#ifndef FINCH_POOL_H
#define FINCH_POOL_H

#include "plan.h"
#include <pthread.h>

typedef struct {
  struct Pool *pool;
  pthread_t thread;
  float *workspace;
  int part;
  _Atomic int state;
  // The items of this thread's part that no thread has taken yet are those from `next` to `end`.
  _Atomic ptrdiff_t next;
  ptrdiff_t end;
  // Padding, so that two workers never share a cache line.
  char gap[128];
} Worker;

typedef struct Pool {
  Host host;
  pthread_mutex_t lock;
  pthread_cond_t changed;
  Task *task;
  const void *argument;
  int parts, started;
  _Atomic int stopping;
  // The first worker stands for the calling thread.
  Worker workers[MAX_THREADS];
} Pool;

// Returns whether there was memory for the workspace. pool_close is needed either way.
int pool_open(Pool *pool);
// Returns the number of threads, which is lower than asked if the system has no more. Spare workers sleep.
int pool_resize(Pool *pool, int threads);
void pool_close(Pool *pool);

// Memory on a cache-line boundary, to be released with `free`.
void *allocate_aligned(size_t bytes);

#endif
