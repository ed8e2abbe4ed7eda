// Prints the GFLOP/s of one core that does nothing but float32 multiply-adds, on registers.
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
#define BYTES 64
#elif defined(__AVX__)
#define BYTES 32
#else
#define BYTES 16
#endif

typedef float Floats __attribute__((vector_size(BYTES)));

// Enough independent sums to hide the latency of a multiply-add, and few enough to stay in registers.
enum { SUMS = 12, STEPS = 2000000, ROUNDS = 50 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(void) {
  volatile float unknown = 0.5f;
  double best = 0;
  for (int round = 0; round < ROUNDS; round++) {
    Floats sums[SUMS], factor = (Floats){0} + unknown;
    for (int i = 0; i < SUMS; i++) sums[i] = factor + (float)i;
    double start = now();
    for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 12
      for (int i = 0; i < SUMS; i++) sums[i] = sums[i] * factor + factor;
    }
    for (int i = 0; i < SUMS; i++) unknown += 0 * sums[i][round % (BYTES / 4)];
    double rate = 2e-9 * SUMS * (BYTES / 4) * STEPS / (now() - start);
    if (rate > best) best = rate;
  }
  printf("%f\n", best);
}
