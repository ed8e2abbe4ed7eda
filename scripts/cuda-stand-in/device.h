// Lets a C++ compiler build CUDA kernels for the CPU. The threads of a block run one after another, each until its next
// barrier, so a missing barrier shows in one of the two orders.
#include <math.h>
#include <setjmp.h>
#include <string.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __forceinline__
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(threads)
#define __shared__ static __attribute__((section("block_memory")))

extern char __start_block_memory[], __stop_block_memory[];

struct alignas(16) float4 {
  float x, y, z, w;
};

static struct {
  unsigned x;
} threadIdx, blockIdx, blockDim;

static int min(int a, int b) { return a < b ? a : b; }
static int max(int a, int b) { return a > b ? a : b; }
static int __popc(unsigned x) { return __builtin_popcount(x); }
static int __ffs(int x) { return __builtin_ffs(x); }
static int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
static unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
static float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
static float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }

namespace stand_in {

enum { MAX_THREADS = 1024, STACK_BYTES = 64 * 1024, FINISHED = 0, DIVERGED = -1 };

// A kernel's one argument, passed by value. A kernel whose own is smaller reads only the start.
struct Argument {
  alignas(8) char bytes[512];
};

// A thread of a block. Each is a fibre that runs one kernel after another.
struct Thread {
  jmp_buf context;
  bool exists;
  // The line of the barrier at which it waits, or FINISHED.
  int barrier;
};

static Thread threads[MAX_THREADS];
static char stacks[MAX_THREADS][STACK_BYTES];
static jmp_buf scheduler;
static void (*kernel)(Argument);
static const Argument *argument;
static bool is_in_fibre;

static void suspend(int barrier) {
  Thread &thread = threads[threadIdx.x];
  thread.barrier = is_in_fibre ? barrier : DIVERGED;
  if (!is_in_fibre || !_setjmp(thread.context)) _longjmp(scheduler, 1);
}

static void run_fibre() {
  for (;;) {
    kernel(*argument);
    suspend(FINISHED);
  }
}

// Runs a thread until its next barrier, and returns that barrier.
static int resume(unsigned t) {
  threadIdx.x = t;
  is_in_fibre = true;
  if (_setjmp(scheduler)) return threads[threadIdx.x].barrier;
  if (threads[t].exists) _longjmp(threads[t].context, 1);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = stacks[t], .ss_flags = 0, .ss_size = STACK_BYTES};
  makecontext(&context, run_fibre, 0);
  threads[t].exists = true;
  setcontext(&context);
  return DIVERGED;
}

// Whether all the threads of the block reached the same barriers.
static bool run_block(bool descending) {
  const unsigned count = blockDim.x;
  const auto nth = [&](unsigned i) { return descending ? count - 1 - i : i; };
  int barrier = resume(nth(0));
  if (barrier == FINISHED) {
    // The first thread met no barrier, so the others need no fibres.
    is_in_fibre = false;
    if (_setjmp(scheduler)) return false;
    for (unsigned i = 1; i < count; i++) threadIdx.x = nth(i), kernel(*argument);
    return true;
  }
  for (;; barrier = resume(nth(0))) {
    for (unsigned i = 1; i < count; i++)
      if (resume(nth(i)) != barrier) return false;
    if (barrier == FINISHED) break;
  }
  // Every bit set is a NaN as a float, and a bad index or address otherwise.
  memset(__start_block_memory, 0xff, __stop_block_memory - __start_block_memory);
  return true;
}

} // namespace stand_in

#define __syncthreads() stand_in::suspend(__LINE__)

// Runs a grid, and returns whether its threads agreed on their barriers. Only one call may be under way at a time.
extern "C" bool run_grid(void *kernel, const void *argument, unsigned blocks, unsigned threads, bool descending) {
  stand_in::kernel = (void (*)(stand_in::Argument))kernel;
  stand_in::argument = (const stand_in::Argument *)argument;
  memset(__start_block_memory, 0xff, __stop_block_memory - __start_block_memory);
  blockDim.x = threads;
  for (unsigned i = 0; i < blocks; i++) {
    blockIdx.x = descending ? blocks - 1 - i : i;
    if (stand_in::run_block(descending)) continue;
    for (auto &thread : stand_in::threads) thread.exists = false;
    return false;
  }
  return true;
}
