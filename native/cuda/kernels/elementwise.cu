// Element-wise kernels. Their meaning is that of native/map.h.

// Converts to int32 as JavaScript does: towards zero, modulo 2^32, and 0 for what is not finite.
DEVICE float wrapped_int(double x) { return __int_as_float(fabs(x) < 4.6e18 ? (int)(unsigned)(Size)x : 0); }
DEVICE double floored_remainder(double a, double b) { return a - floor(a / b) * b; }
DEVICE float logistic(float x) { return 1 / (1 + expf(-x)); }

#define GELU_LINEAR 1.59576912f
#define GELU_CUBIC (GELU_LINEAR * 0.044715f)
DEVICE float gelu_gate(float x) { return logistic(x * (x * x * GELU_CUBIC + GELU_LINEAR)); }

// The functions whose code is long, and which are seldom on a hot path.
static __device__ __noinline__ float apply_rare(int kind, float a, float b) {
  const int x = __float_as_int(a), y = __float_as_int(b);
  // clang-format off
  switch (kind) {
  case MAP_expm1: return expm1f(a);
  case MAP_log1p: return log1pf(a);
  case MAP_softplus: return larger_of(a, 0) + log1pf(expf(-fabsf(a)));
  case MAP_erf: return erff(a);
  case MAP_sin: return sinf(a);
  case MAP_cos: return cosf(a);
  case MAP_elu: return a < 0 ? expm1f(a) : a;
  case MAP_toInt: return wrapped_int(a);
  case MAP_mod: return (float)floored_remainder(a, b);
  case MAP_pow: return b != b || (fabsf(a) == 1 && fabsf(b) == INFINITE) ? b - b : powf(a, b);
  case MAP_divInt: return wrapped_int(floor((double)x / y));
  default: return wrapped_int(floored_remainder(x, y));
  }
  // clang-format on
}

// Applies a function to a thread's elements. One branch then serves them all.
DEVICE void apply(int kind, float *result, const float *first, const float *second, const float *third) {
#define EACH(expression)                                                                                               \
  UNROLL for (int e = 0; e < CHAIN_ELEMENTS; e++) {                                                                    \
    [[maybe_unused]] const float a = first[e], b = second[e], c = third[e];                                            \
    [[maybe_unused]] const int x = __float_as_int(a), y = __float_as_int(b);                                           \
    result[e] = (expression);                                                                                          \
  }                                                                                                                    \
  return
  // clang-format off
  switch (kind) {
  case MAP_neg: EACH(-a);
  case MAP_abs: EACH(fabsf(a));
  case MAP_sign: EACH((a > 0) - (a < 0));
  case MAP_square: EACH(a * a);
  case MAP_sqrt: EACH(sqrtf(a));
  case MAP_floor: EACH(floorf(a));
  case MAP_ceil: EACH(ceilf(a));
  case MAP_round: EACH(rintf(a));
  case MAP_exp: EACH(expf(a));
  case MAP_log: EACH(logf(a));
  case MAP_tanh: EACH(tanhf(a));
  case MAP_sigmoid: EACH(logistic(a));
  case MAP_relu: EACH(larger_of(a, 0));
  case MAP_gelu: EACH(a * gelu_gate(a));
  case MAP_toFloat: EACH((float)x);
  case MAP_add: EACH(a + b);
  case MAP_sub: EACH(a - b);
  case MAP_mul: EACH(a * b);
  case MAP_div: EACH(a / b);
  case MAP_maximum: EACH(larger_of(a, b));
  case MAP_minimum: EACH(smaller_of(a, b));
  case MAP_equal: EACH(a == b);
  case MAP_notEqual: EACH(a != b);
  case MAP_less: EACH(a < b);
  case MAP_lessEqual: EACH(a <= b);
  case MAP_step: EACH(a > 0 ? 1 : a == a ? b : a);
  case MAP_leakyRelu: EACH(a < 0 ? a * b : a);
  case MAP_tanhGrad: EACH((1 - a * a) * b);
  case MAP_sigmoidGrad: EACH(a * (1 - a) * b);
  case MAP_reluGrad: EACH((a > 0 ? 1 : a) * b);
  case MAP_eluGrad: EACH(a >= 0 ? b : b * (a + 1));
  case MAP_geluGrad: EACH(gelu_gate(a) * (1 + (1 - gelu_gate(a)) * a * (a * a * 3 * GELU_CUBIC + GELU_LINEAR)) * b);
  case MAP_swiglu: EACH(a * logistic(a) * b);
  case MAP_addInt: EACH(__uint_as_float((unsigned)x + (unsigned)y));
  case MAP_subInt: EACH(__uint_as_float((unsigned)x - (unsigned)y));
  case MAP_mulInt: EACH(__uint_as_float((unsigned)x * (unsigned)y));
  case MAP_maximumInt: EACH(x > y ? a : b);
  case MAP_minimumInt: EACH(x < y ? a : b);
  case MAP_equalInt: EACH(x == y);
  case MAP_notEqualInt: EACH(x != y);
  case MAP_lessInt: EACH(x < y);
  case MAP_lessEqualInt: EACH(x <= y);
  case MAP_select: EACH(a != 0 ? b : c);
  case MAP_swigluGrad: EACH(logistic(a) * (a * (1 - logistic(a)) + 1) * b * c);
  case MAP_lerp: EACH(a + (b - a) * c);
  default: EACH(apply_rare(kind, a, b));
  }
  // clang-format on
#undef EACH
}

// A chain of element-wise steps in one pass. Each link may take the result of the one before, which stays in registers.
// refs: out, the inputs.
// p: elements, links, (kind, three operands) per link, (columns, row stride, column stride) per input.
// An operand is an input's number, or CHAIN_PREVIOUS. An input with 0 columns is read by the flat index and its column stride.
KERNEL(chain, THREADS) {
  const unsigned elements = launch.p[0], first = blockIdx.x * THREADS * CHAIN_ELEMENTS + threadIdx.x;
  if (first >= elements) return;
  const int links = launch.p[1];
  float result[CHAIN_ELEMENTS] = {}, operands[3][CHAIN_ELEMENTS];
  for (int link = 0; link < links; link++) {
    UNROLL for (int o = 0; o < 3; o++) {
      const int input = launch.p[3 + 4 * link + o];
      UNROLL for (int e = 0; e < CHAIN_ELEMENTS; e++) operands[o][e] = result[e];
      if (input == CHAIN_PREVIOUS) continue;
      const int *form = launch.p + 2 + 4 * links + 3 * input;
      const unsigned columns = form[0];
      UNROLL for (int e = 0; e < CHAIN_ELEMENTS; e++) {
        const unsigned i = first + e * THREADS;
        const int at = columns ? (int)(i / columns) * form[1] + (int)(i % columns) * form[2] : (int)i * form[2];
        if (i < elements) operands[o][e] = launch.refs[1 + input][at];
      }
    }
    apply(launch.p[2 + 4 * link], result, operands[0], operands[1], operands[2]);
  }
  UNROLL for (int e = 0; e < CHAIN_ELEMENTS; e++)
    if (first + e * THREADS < elements) launch.refs[0][first + e * THREADS] = result[e];
}

// refs: params, m, v (new), params, m, v, grads, settings. p: elements.
KERNEL(adam, THREADS) {
  const Size i = thread_index();
  if (i >= launch.p[0]) return;
  const float *settings = launch.refs[7];
  const float lr = settings[0], beta1 = settings[1], beta2 = settings[2], epsilon = settings[3];
  const float correction1 = settings[4], correction2 = settings[5], scale = settings[6];
  // Every load comes before any store, since a result may replace any of the inputs.
  const float g = launch.refs[6][i] * scale, weight = launch.refs[3][i];
  const float m = beta1 * launch.refs[4][i] + (1 - beta1) * g, v = beta2 * launch.refs[5][i] + (1 - beta2) * g * g;
  launch.refs[0][i] = weight - lr / correction1 * m / (sqrtf(v / correction2) + epsilon);
  launch.refs[1][i] = m;
  launch.refs[2][i] = v;
}

// refs: out, x. p: elements.
KERNEL(from_bytes, THREADS) {
  const Size i = thread_index();
  if (i < launch.p[0]) launch.refs[0][i] = ((const unsigned char *)launch.refs[1])[i] != 0;
}

KERNEL(to_bytes, THREADS) {
  const Size i = thread_index();
  if (i < launch.p[0]) ((unsigned char *)launch.refs[0])[i] = launch.refs[1][i] != 0;
}
