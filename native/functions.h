// Elementary functions on vectors, with no call into libm. Each lets NaN through.
#ifndef FINCH_FUNCTIONS_H
#define FINCH_FUNCTIONS_H

#include "vector.h"

// ln 2 in two parts. The first has few enough bits that its product with any exponent is exact.
#define LN2_HIGH 0.693359375f
#define LN2_LOW -2.12194440e-4f

INLINE Floats magnitude(Floats x) { return (Floats)((Bits)x & 0x7fffffffu); }
INLINE Floats with_sign_of(Floats x, Floats positive) { return (Floats)(((Bits)x & 0x80000000u) | (Bits)positive); }
INLINE Floats mask_to_float(Ints mask) { return (Floats)(mask & (Ints)splat(1)); }
INLINE Floats larger_of(Floats a, Floats b) { return (Floats)((Ints)at_least(a, b) | (b != b)); }
INLINE Floats smaller_of(Floats a, Floats b) { return (Floats)((Ints)at_most(a, b) | (b != b)); }

// Multiplies a gradient by the slope of the relu whose result is y. The slope is y itself where y is 0 or NaN.
INLINE Floats relu_gradient(Floats y, Floats gradient) { return choose(y > 0, splat(1), y) * gradient; }

// Rounds to the nearest integer, with ties to even. Adding 2^23 pushes the fraction out of the significand.
INLINE Floats nearest(Floats x) {
  Floats size = magnitude(x);
  return choose(size < 0x1p23f, with_sign_of(x, (size + 0x1p23f) - 0x1p23f), x);
}

INLINE Floats round_down(Floats x) { return nearest(x) - mask_to_float(nearest(x) > x); }

// Splits x as n ln 2 + r with |r| <= ln 2 / 2, and returns e^r - 1 by its Taylor series.
INLINE Floats reduced_expm1(Floats x, Ints *n) {
  Floats shifted = fused(x, splat(1.44269504f), splat(0x1.8p23f));
  Floats integer = shifted - 0x1.8p23f;
  *n = (Ints)((Bits)shifted - (Bits)splat(0x1.8p23f));
  Floats r = fused(integer, splat(-LN2_LOW), fused(integer, splat(-LN2_HIGH), x));
  // Terms are paired (Estrin's scheme), since the latency of Horner's rule would leave the processor idle.
  Floats r2 = r * r;
  Floats low = fused(r, splat(1.0f / 6), splat(0.5f));
  Floats middle = fused(r, splat(1.0f / 120), splat(1.0f / 24));
  Floats high = fused(r, splat(1.0f / 5040), splat(1.0f / 720));
  return fused(fused(fused(high, r2, middle), r2, low), r2, r);
}

INLINE Floats power_of_two(Ints n) { return (Floats)(((Bits)n + 127) << 23); }

INLINE Floats exponential(Floats x) {
  Ints n;
  Floats y = reduced_expm1(at_least(at_most(x, splat(89)), splat(-104)), &n) + 1;
  // 2^n is applied in two factors, since it may itself be out of range.
  return y * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

// e^x - 1, for |x| <= 80.
INLINE Floats bounded_expm1(Floats x) {
  Ints n;
  Floats y = reduced_expm1(x, &n), scale = power_of_two(n);
  return fused(y, scale, scale - 1);
}

INLINE Floats exponential_minus_one(Floats x) {
  return choose(x > 20, exponential(x), bounded_expm1(at_least(at_most(x, splat(20)), splat(-20))));
}

INLINE Floats logarithm(Floats x) {
  Ints tiny = x < 0x1p-126f;
  Bits bits = (Bits)choose(tiny, x * 0x1p23f, x);
  // x = m 2^e with m in [sqrt(1/2), sqrt(2)), and ln m = 2 atanh((m - 1) / (m + 1)).
  Ints e = (Ints)(bits - 0x3f3504f3u) >> 23;
  Floats m = (Floats)(bits - ((Bits)e << 23));
  Floats exponent = __builtin_convertvector(e - (tiny & 23), Floats);
  Floats s = (m - 1) / (m + 1), s2 = s * s;
  Floats series = fused(fused(fused(s2, splat(2.0f / 9), splat(2.0f / 7)), s2, splat(2.0f / 5)), s2, splat(2.0f / 3));
  Floats y = fused(exponent, splat(LN2_HIGH), s + s + fused(series * s2, s, exponent * LN2_LOW));
  y = choose(x < INFINITE, y, x);
  y = choose(x < 0, splat(__builtin_nanf("")), y);
  return choose(x == 0, splat(-INFINITE), y);
}

INLINE Floats logarithm_one_plus(Floats x) {
  // The quotient undoes the rounding of the sum.
  Floats sum = x + 1;
  return choose((sum == 1) | (x == INFINITE), x, logarithm(sum) * (x / (sum - 1)));
}

INLINE Floats quartic(Floats x, float c1, float c2, float c3, float c4) {
  return fused(fused(fused(fused(x, splat(c4), splat(c3)), x, splat(c2)), x, splat(c1)), x, splat(1));
}

// tanh as x P(x^2) / Q(x^2), a minimax fit of the relative error on [0, 9]. It takes half the work of going through
// expm1. By x = 10 the fit has passed 1, so the clamped result saturates exactly.
INLINE Floats hyperbolic_tangent(Floats x) {
  x = at_least(at_most(x, splat(10)), splat(-10));
  Floats p = quartic(x * x, 0.133839801f, 0.00349899614f, 2.0661264e-05f, 1.34198253e-08f);
  Floats q = quartic(x * x, 0.46717301f, 0.0258902069f, 0.000329103845f, 7.80473044e-07f);
  return at_least(at_most(x * p / q, splat(1)), splat(-1));
}

INLINE Floats logistic(Floats x) { return 1 / (1 + exponential(-x)); }

INLINE Floats silu_derivative(Floats x) {
  Floats gate = logistic(x);
  return gate * fused(x, 1 - gate, splat(1));
}

// (1 + tanh u) / 2 is the logistic function of 2u, which does not cancel where it is small.
#define GELU_LINEAR 1.59576912f
#define GELU_CUBIC (GELU_LINEAR * 0.044715f)
INLINE Floats gelu_gate(Floats x) { return logistic(x * fused(x * x, splat(GELU_CUBIC), splat(GELU_LINEAR))); }

INLINE Floats gelu_derivative(Floats x) {
  Floats gate = gelu_gate(x);
  return fused(gate * (1 - gate) * x, fused(x * x, splat(3 * GELU_CUBIC), splat(GELU_LINEAR)), gate);
}

// Abramowitz and Stegun 7.1.26, which TF.js uses too.
INLINE Floats error_function(Floats x) {
  Floats t = 1 / fused(magnitude(x), splat(0.3275911f), splat(1));
  Floats series = fused(t, splat(1.061405429f), splat(-1.453152027f));
  series = fused(fused(fused(series, t, splat(1.421413741f)), t, splat(-0.284496736f)), t, splat(0.254829592f));
  return choose(x == 0, x, with_sign_of(x, magnitude(1 - series * t * exponential(-x * x))));
}

INLINE Floats power(Floats base, Floats exponent) {
  Floats y = exponential(exponent * logarithm(magnitude(base)));
  Ints integer = nearest(exponent) == exponent;
  Ints odd = integer & (nearest(exponent * 0.5f) != exponent * 0.5f);
  y = choose(odd, with_sign_of(base, y), y);
  y = choose((base < 0) & (base > -INFINITE) & ~integer, splat(__builtin_nanf("")), y);
  return choose(exponent == 0, splat(1), y);
}

INLINE double round_double_down(double x) {
  if (!(x > -0x1p52 && x < 0x1p52)) return x;
  double integer = (double)(int64_t)x;
  return integer > x ? integer - 1 : integer;
}

// sin(x + turns * pi). Reducing in double precision keeps it accurate up to about |x| = 1e9.
INLINE Floats sine(Floats x, double turns) {
  Floats r = x;
  for (int i = 0; i < LANES; i++) {
    double n = round_double_down(x[i] * 0.3183098861837907 + turns + 0.5);
    double rest = x[i] - (n - turns) * 3.141592653589793;
    r[i] = (float)(round_double_down(n / 2) == n / 2 ? rest : -rest);
  }
  r = at_least(at_most(r, splat(1.5708f)), splat(-1.5708f));
  Floats r2 = r * r;
  Floats series = fused(fused(r2, splat(1.0f / 6227020800), splat(-1.0f / 39916800)), r2, splat(1.0f / 362880));
  series = fused(fused(fused(series, r2, splat(-1.0f / 5040)), r2, splat(1.0f / 120)), r2, splat(-1.0f / 6));
  return fused(series * r2, r, r);
}

#endif
