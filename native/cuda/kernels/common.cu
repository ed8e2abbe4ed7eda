// What every kernel shares. The files of this folder are compiled as one source, after the constants of
// src/engine/cuda/kernels.ts, and this one first.
//
// Sizes are arguments, so the source is compiled once for a card. No kernel uses atomics, so a run repeats to the bit.
// Every thread of a block reaches every barrier.

typedef long long Size;

// Every kernel's one argument. Results come first among the references.
struct Launch {
  float *refs[MAX_REFS];
  int *status;
  int p[MAX_PARAMS];
};

#define KERNEL(name, threads)                                                                                          \
  extern "C" __global__ void __launch_bounds__(threads) name(const __grid_constant__ Launch launch)
#define DEVICE static __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define INFINITE __int_as_float(0x7f800000)

DEVICE Size thread_index() { return (Size)blockIdx.x * blockDim.x + threadIdx.x; }

// Unlike fmaxf and fminf, these let NaN through.
DEVICE float larger_of(float a, float b) { return a > b || a != a ? a : b; }
DEVICE float smaller_of(float a, float b) { return a < b || a != a ? a : b; }

// The number of rows to compute, from the one integer at `count`.
DEVICE int read_count(const float *count, int rows) { return max(0, min(*(const int *)count, rows)); }

// The sum or the maximum of a value over a block, for each of its threads. The block's size is a power of two.
DEVICE float combine_block(float value, bool is_maximum) {
  __shared__ float partial[SAMPLE_THREADS];
  const int t = threadIdx.x;
  partial[t] = value;
  __syncthreads();
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    if (t < half) partial[t] = is_maximum ? fmaxf(partial[t], partial[t + half]) : partial[t] + partial[t + half];
    __syncthreads();
  }
  const float result = partial[0];
  __syncthreads();
  return result;
}

DEVICE float block_sum(float value) { return combine_block(value, false); }
DEVICE float block_max(float value) { return combine_block(value, true); }

enum { LIST_LENGTH = 32 * LIST_THREADS };

// Lists, in order, the set bits of the words that a block's LIST_THREADS threads hold. Thread t's word stands for the
// 32 numbers from `first + 32 t`. Returns the length of the list, which is in shared memory.
DEVICE int list_bits(unsigned word, int first, int *list) {
  __shared__ int counts[LIST_THREADS];
  const int t = threadIdx.x;
  counts[t] = __popc(word);
  __syncthreads();
  int at = 0, length = 0;
  for (int other = 0; other < LIST_THREADS; other++) {
    if (other == t) at = length;
    length += counts[other];
  }
  for (; word; word &= word - 1) list[at++] = first + 32 * t + __ffs(word) - 1;
  __syncthreads();
  return length;
}
