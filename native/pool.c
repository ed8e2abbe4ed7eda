#include "pool.h"
#include "vector.h"
#include <stdatomic.h>
#include <stdlib.h>

// How long a thread spins before it sleeps: about 50 microseconds. Kernels come in bursts, and waking a sleeping thread
// takes as long as a small kernel.
enum { SPINS = 100000 };

enum State { IDLE, ASSIGNED, WORKING };

void *allocate_aligned(size_t bytes) {
  void *memory;
  return posix_memalign(&memory, 64, bytes) == 0 ? memory : NULL;
}

// Waits until a worker is in the wanted state. Returns 0 if the pool is stopping.
static int await_state(Worker *worker, enum State wanted) {
  for (int i = 0; i < SPINS; i++)
    if (worker->state == (int)wanted) return 1;
  Pool *pool = worker->pool;
  pthread_mutex_lock(&pool->lock);
  while (worker->state != (int)wanted && !pool->stopping) pthread_cond_wait(&pool->changed, &pool->lock);
  pthread_mutex_unlock(&pool->lock);
  return worker->state == (int)wanted;
}

static void notify_all(Pool *pool) {
  pthread_mutex_lock(&pool->lock);
  pthread_cond_broadcast(&pool->changed);
  pthread_mutex_unlock(&pool->lock);
}

static int change_state(Worker *worker, int from, int to) { return atomic_compare_exchange_strong(&worker->state, &from, to); }

// A thread starts on its own range of items, which keeps neighbours in one cache, and then steals from slower threads.
static void take_items(Pool *pool, int part, float *workspace) {
  for (int i = 0; i < pool->parts; i++) {
    Worker *owner = &pool->workers[(part + i) % pool->parts];
    for (ptrdiff_t item; (item = owner->next++) < owner->end;) pool->task(pool->argument, item, workspace);
  }
}

static void *work(void *argument) {
  Worker *worker = argument;
  Pool *pool = worker->pool;
  flush_denormals();
  while (await_state(worker, ASSIGNED) || !pool->stopping) {
    if (!change_state(worker, ASSIGNED, WORKING)) continue;
    take_items(pool, worker->part, worker->workspace);
    worker->state = IDLE;
    notify_all(pool);
  }
  return NULL;
}

static void run_parallel(Host *host, Task *task, const void *argument, ptrdiff_t items, int parts) {
  Pool *pool = (Pool *)host;
  pool->task = task;
  pool->argument = argument;
  pool->parts = parts;
  for (int i = 0; i < parts; i++) {
    pool->workers[i].next = (int64_t)items * i / parts;
    pool->workers[i].end = (int64_t)items * (i + 1) / parts;
  }
  for (int i = 1; i < parts; i++) pool->workers[i].state = ASSIGNED;
  notify_all(pool);
  take_items(pool, 0, host->workspace);
  // A worker that has not begun, as on a busy machine, is not waited for.
  for (int i = 1; i < parts; i++)
    if (!change_state(&pool->workers[i], ASSIGNED, IDLE)) await_state(&pool->workers[i], IDLE);
}

int pool_open(Pool *pool) {
  pool->host = (Host){allocate_aligned(WORKSPACE_FLOATS * sizeof(float)), 1, run_parallel};
  pool->started = 1;
  pool->stopping = 0;
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->changed, NULL);
  return pool->host.workspace != NULL;
}

int pool_resize(Pool *pool, int threads) {
  while (pool->started < threads && pool->started < MAX_THREADS) {
    Worker *worker = &pool->workers[pool->started];
    worker->pool = pool;
    worker->part = pool->started;
    worker->state = IDLE;
    worker->workspace = allocate_aligned(WORKSPACE_FLOATS * sizeof(float));
    if (!worker->workspace || pthread_create(&worker->thread, NULL, work, worker) != 0) {
      free(worker->workspace);
      break;
    }
    pool->started++;
  }
  pool->host.threads = threads < 1 ? 1 : threads < pool->started ? threads : pool->started;
  return pool->host.threads;
}

void pool_close(Pool *pool) {
  pthread_mutex_lock(&pool->lock);
  pool->stopping = 1;
  pthread_cond_broadcast(&pool->changed);
  pthread_mutex_unlock(&pool->lock);
  for (int i = 1; i < pool->started; i++) {
    pthread_join(pool->workers[i].thread, NULL);
    free(pool->workers[i].workspace);
  }
  pthread_cond_destroy(&pool->changed);
  pthread_mutex_destroy(&pool->lock);
  free(pool->host.workspace);
}
