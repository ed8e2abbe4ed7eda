#include "pool.h"
#include <stdlib.h>

// Products come in bursts, and waking a sleeping thread takes as long as a small one. This is some 50 microseconds.
enum { SPINS = 100000 };

void *allocate_aligned(size_t bytes) {
  void *memory;
  return posix_memalign(&memory, 64, bytes) == 0 ? memory : NULL;
}

// Returns 0 if the pool is stopping.
static int await_busy(Worker *worker, int wanted) {
  for (int i = 0; i < SPINS; i++)
    if (worker->busy == wanted) return 1;
  Pool *pool = worker->pool;
  pthread_mutex_lock(&pool->lock);
  while (worker->busy != wanted && !pool->stopping) pthread_cond_wait(&pool->changed, &pool->lock);
  pthread_mutex_unlock(&pool->lock);
  return worker->busy == wanted;
}

static void announce(Pool *pool) {
  pthread_mutex_lock(&pool->lock);
  pthread_cond_broadcast(&pool->changed);
  pthread_mutex_unlock(&pool->lock);
}

static void *work(void *argument) {
  Worker *worker = argument;
  Pool *pool = worker->pool;
  while (await_busy(worker, 1)) {
    pool->task(pool->argument, worker->part, pool->parts, worker->workspace);
    worker->busy = 0;
    announce(pool);
  }
  return NULL;
}

static void spread(Host *host, Task *task, const void *argument, int parts) {
  Pool *pool = (Pool *)host;
  pool->task = task;
  pool->argument = argument;
  pool->parts = parts;
  for (int i = 1; i < parts; i++) pool->workers[i].busy = 1;
  announce(pool);
  task(argument, 0, parts, host->workspace);
  for (int i = 1; i < parts; i++) await_busy(&pool->workers[i], 0);
}

static void stop_workers(Pool *pool) {
  pthread_mutex_lock(&pool->lock);
  pool->stopping = 1;
  pthread_cond_broadcast(&pool->changed);
  pthread_mutex_unlock(&pool->lock);
  for (int i = 1; i < pool->host.threads; i++) {
    pthread_join(pool->workers[i].thread, NULL);
    free(pool->workers[i].workspace);
  }
  pool->stopping = 0;
  pool->host.threads = 1;
}

int pool_open(Pool *pool) {
  pool->host = (Host){allocate_aligned(WORKSPACE_FLOATS * sizeof(float)), 1, spread};
  pool->stopping = 0;
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->changed, NULL);
  return pool->host.workspace != NULL;
}

int pool_resize(Pool *pool, int threads) {
  if (threads < pool->host.threads) stop_workers(pool);
  while (pool->host.threads < threads && pool->host.threads < MAX_THREADS) {
    Worker *worker = &pool->workers[pool->host.threads];
    worker->pool = pool;
    worker->part = pool->host.threads;
    worker->busy = 0;
    worker->workspace = allocate_aligned(WORKSPACE_FLOATS * sizeof(float));
    if (!worker->workspace || pthread_create(&worker->thread, NULL, work, worker) != 0) {
      free(worker->workspace);
      break;
    }
    pool->host.threads++;
  }
  return pool->host.threads;
}

void pool_close(Pool *pool) {
  stop_workers(pool);
  pthread_cond_destroy(&pool->changed);
  pthread_mutex_destroy(&pool->lock);
  free(pool->host.workspace);
}
