// The vector type, and the few operations that differ between instruction sets.
// Contraction is off in every build, so that `fused` is the only place where rounding differs from the source.
#ifndef FINCH_VECTOR_H
#define FINCH_VECTOR_H

#include <stddef.h>
#include <stdint.h>

#if defined(__AVX512F__)
#include <immintrin.h>
#define LANES 16
#elif defined(__AVX2__)
#include <immintrin.h>
#define LANES 8
#else
#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif
#define LANES 4
#endif

#define INLINE static inline __attribute__((always_inline))
#define NOINLINE static __attribute__((noinline))
#define UNROLL _Pragma("GCC unroll 16")
#define INFINITE __builtin_inff()

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));
typedef float Unaligned __attribute__((vector_size(4 * LANES), aligned(4)));
typedef ptrdiff_t Size;

INLINE Size min_size(Size a, Size b) { return a < b ? a : b; }
INLINE Size ceil_div(Size length, Size piece) { return length > 0 ? (length - 1) / piece + 1 : 0; }
INLINE Floats load(const float *from) { return *(const Unaligned *)from; }
INLINE void store(float *to, Floats x) { *(Unaligned *)to = x; }

// Repeats x in every lane. Its bits are preserved, since float vectors also carry integers.
INLINE Floats splat(float x) {
#if LANES == 16
  return _mm512_set1_ps(x);
#elif LANES == 8
  return _mm256_set1_ps(x);
#else
  return (Floats){x, x, x, x};
#endif
}

// Loads `count` floats, from 1 to LANES, and zeros after them.
INLINE Floats load_part(const float *from, Size count) {
#if LANES == 16
  return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), from);
#elif LANES == 8
  return _mm256_maskload_ps(from, (__m256i)((Ints){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count));
#else
  return (Floats){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, count > 3 ? from[3] : 0};
#endif
}

// Stores `count` floats, from 1 to LANES.
INLINE void store_part(float *to, Floats x, Size count) {
#if LANES == 16
  _mm512_mask_storeu_ps(to, (__mmask16)((1u << count) - 1), x);
#else
  if (count == LANES) {
    store(to, x);
    return;
  }
#if LANES == 8
  // AVX2's masked store is microcoded on AMD, and slower than these branches.
  __m128 rest = _mm256_castps256_ps128(x);
  if (count & 4) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(x, 1);
    to += 4;
  }
#else
  Floats rest = x;
#endif
  if (count & 3) to[0] = rest[0];
  if (count & 2) to[1] = rest[1];
  if ((count & 3) == 3) to[2] = rest[2];
#endif
}

// A load and a store that also suit a row's last vector: `left` floats remain, which may be more than LANES.
INLINE Floats load_upto(const float *from, Size left) { return left >= LANES ? load(from) : load_part(from, left); }
INLINE void store_upto(float *to, Floats x, Size left) {
  if (left >= LANES) store(to, x);
  else store_part(to, x, left);
}

// Prefetches into the second-level cache. The address need not be valid.
INLINE void prefetch(const void *address) {
#if defined(__wasm__)
  (void)address;
#else
  __builtin_prefetch(address, 0, 2);
#endif
}

INLINE void clear(float *to, Size count) { __builtin_memset(to, 0, (size_t)count * sizeof(float)); }

// a * b + c, rounded once where the processor can.
INLINE Floats fused(Floats a, Floats b, Floats c) {
#if LANES == 16
  return _mm512_fmadd_ps(a, b, c);
#elif LANES == 8
  return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
  return (Floats)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
#else
  return a * b + c;
#endif
}

INLINE Floats square_root(Floats x) {
#if LANES == 16
  return _mm512_sqrt_ps(x);
#elif LANES == 8
  return _mm256_sqrt_ps(x);
#elif defined(__SSE2__)
  return _mm_sqrt_ps(x);
#elif defined(__aarch64__)
  return (Floats)vsqrtq_f32((float32x4_t)x);
#elif defined(__wasm_simd128__)
  return __builtin_wasm_sqrt_f32x4(x);
#else
  return (Floats){__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]), __builtin_sqrtf(x[3])};
#endif
}

INLINE Floats choose(Ints mask, Floats yes, Floats no) {
#if LANES == 8
  return _mm256_blendv_ps(no, yes, (__m256)mask);
#else
  return (Floats)((mask & (Ints)yes) | (~mask & (Ints)no));
#endif
}

// at_most and at_least clamp x on one side. Both pass on a NaN in x.
INLINE Floats at_most(Floats x, Floats limit) {
#if LANES == 16
  return _mm512_min_ps(limit, x);
#elif LANES == 8
  return _mm256_min_ps(limit, x);
#elif defined(__wasm_simd128__)
  return __builtin_wasm_pmin_f32x4(x, limit);
#else
  return choose(limit < x, limit, x);
#endif
}

INLINE Floats at_least(Floats x, Floats limit) {
#if LANES == 16
  return _mm512_max_ps(limit, x);
#elif LANES == 8
  return _mm256_max_ps(limit, x);
#elif defined(__wasm_simd128__)
  return __builtin_wasm_pmax_f32x4(x, limit);
#else
  return choose(limit > x, limit, x);
#endif
}

// Makes the processor treat denormals as zero: they cost a hundred cycles each, and Adam's moments decay into them.
// Returns the mode to restore. WebAssembly has no such mode.
INLINE uint64_t flush_denormals(void) {
  uint64_t mode = 0;
#if defined(__SSE2__)
  mode = _mm_getcsr();
  _mm_setcsr((unsigned)mode | 0x8040);
#elif defined(__aarch64__)
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  __asm__ volatile("msr fpcr, %0" : : "r"(mode | 1 << 24) : "memory");
#endif
  return mode;
}

INLINE void restore_denormals(uint64_t mode) {
#if defined(__SSE2__)
  _mm_setcsr((unsigned)mode);
#elif defined(__aarch64__)
  __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
#else
  (void)mode;
#endif
}

#endif
