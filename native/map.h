// Element-wise kernels. A row's tail goes through the same vector code as the rest, so an element's result
// does not depend on its position.
#include "functions.h"
#include "parallel.h"

// Converts to int32 as JavaScript does: towards zero, modulo 2^32, and 0 for what is not finite.
INLINE int32_t wrap_to_int(double x) { return x > -0x1p62 && x < 0x1p62 ? (int32_t)(uint32_t)(int64_t)x : 0; }
INLINE double floored_remainder(double a, double b) { return a - round_double_down(a / b) * b; }

#define EACH_LANE(Type, expression)                                                                                    \
  ({                                                                                                                   \
    Type lanes = {0};                                                                                                  \
    for (int i = 0; i < LANES; i++) lanes[i] = (expression);                                                           \
    (Floats) lanes;                                                                                                    \
  })

// A gradient's arguments are the function's result, or for gelu and swiglu its arguments, and the incoming gradient.
INLINE Floats apply(enum MapKind kind, Floats a, Floats b, Floats c) {
  const Floats zero = splat(0);
  Ints x = (Ints)a, y = (Ints)b;
  // clang-format off
  switch (kind) {
  case MAP_neg: return -a;
  case MAP_abs: return magnitude(a);
  case MAP_sign: return mask_to_float(a > 0) - mask_to_float(a < 0);
  case MAP_square: return a * a;
  case MAP_sqrt: return square_root(a);
  case MAP_floor: return round_down(a);
  case MAP_ceil: return -round_down(-a);
  case MAP_round: return nearest(a);
  case MAP_exp: return exponential(a);
  case MAP_expm1: return exponential_minus_one(a);
  case MAP_log: return logarithm(a);
  case MAP_log1p: return logarithm_one_plus(a);
  case MAP_tanh: return hyperbolic_tangent(a);
  case MAP_sigmoid: return logistic(a);
  case MAP_softplus: return at_least(a, zero) + logarithm_one_plus(exponential(-magnitude(a)));
  case MAP_erf: return error_function(a);
  case MAP_sin: return sine(a, 0);
  case MAP_cos: return sine(a, 0.5);
  case MAP_relu: return at_least(a, zero);
  case MAP_elu: return choose(a < 0, bounded_expm1(at_least(at_most(a, zero), splat(-20))), a);
  case MAP_gelu: return a * gelu_gate(a);
  case MAP_toInt: return EACH_LANE(Ints, wrap_to_int(a[i]));
  case MAP_toFloat: return __builtin_convertvector(x, Floats);
  case MAP_add: return a + b;
  case MAP_sub: return a - b;
  case MAP_mul: return a * b;
  case MAP_div: return a / b;
  case MAP_mod: return EACH_LANE(Floats, (float)floored_remainder(a[i], b[i]));
  case MAP_pow: return power(a, b);
  case MAP_maximum: return larger_of(a, b);
  case MAP_minimum: return smaller_of(a, b);
  case MAP_equal: return mask_to_float(a == b);
  case MAP_notEqual: return mask_to_float(a != b);
  case MAP_less: return mask_to_float(a < b);
  case MAP_lessEqual: return mask_to_float(a <= b);
  case MAP_step: return choose(a > 0, splat(1), choose(a == a, b, a));
  case MAP_leakyRelu: return choose(a < 0, a * b, a);
  case MAP_tanhGrad: return (1 - a * a) * b;
  case MAP_sigmoidGrad: return a * (1 - a) * b;
  case MAP_reluGrad: return relu_gradient(a, b);
  case MAP_eluGrad: return choose(a >= 0, b, b * (a + 1));
  case MAP_geluGrad: return gelu_derivative(a) * b;
  case MAP_swiglu: return a * logistic(a) * b;
  case MAP_addInt: return (Floats)((Bits)a + (Bits)b);
  case MAP_subInt: return (Floats)((Bits)a - (Bits)b);
  case MAP_mulInt: return (Floats)((Bits)a * (Bits)b);
  // These divide in doubles, since integer division traps on zero.
  case MAP_divInt: return EACH_LANE(Ints, wrap_to_int(round_double_down((double)x[i] / y[i])));
  case MAP_modInt: return EACH_LANE(Ints, wrap_to_int(floored_remainder(x[i], y[i])));
  case MAP_maximumInt: return choose(x > y, a, b);
  case MAP_minimumInt: return choose(x < y, a, b);
  case MAP_equalInt: return mask_to_float(x == y);
  case MAP_notEqualInt: return mask_to_float(x != y);
  case MAP_lessInt: return mask_to_float(x < y);
  case MAP_lessEqualInt: return mask_to_float(x <= y);
  case MAP_select: return choose(a != 0, b, c);
  case MAP_swigluGrad: return silu_derivative(a) * b * c;
  case MAP_lerp: return a + (b - a) * c;
  default: return zero;
  }
  // clang-format on
}

// A position in one row of an input. A broadcast input rereads one vector, so that one loop serves every case.
typedef struct {
  const float *at;
  Size step;
} Cursor;

INLINE Cursor start_row(float *const *refs, const int32_t *p, int input, Size row, Floats *repeated) {
  const float *at = refs[input] + row * p[2 * input];
  if (p[2 * input + 1]) return (Cursor){at, LANES};
  *repeated = splat(*at);
  return (Cursor){(const float *)repeated, 0};
}

INLINE void map_rows(enum MapKind kind, float *const *refs, const int32_t *p) {
  const Size rows = p[0], columns = p[1];
  float *out = refs[0];
  for (Size row = 0; row < rows; row++, out += columns) {
    Floats repeated[3];
    Cursor a = start_row(refs, p, 1, row, repeated);
    Cursor b = kind >= MAP_add ? start_row(refs, p, 2, row, repeated + 1) : a;
    Cursor c = kind >= MAP_select ? start_row(refs, p, 3, row, repeated + 2) : a;
    Size i = 0;
    for (; i + LANES <= columns; i += LANES, a.at += a.step, b.at += b.step, c.at += c.step)
      store(out + i, apply(kind, load(a.at), load(b.at), load(c.at)));
    Size rest = columns - i;
    // A single element is read by a plain load, since a masked one is slow near the end of a page and after a store.
    if (rest == 1) out[i] = apply(kind, splat(*a.at), splat(*b.at), splat(*c.at))[0];
    else if (rest) store_part(out + i, apply(kind, load_part(a.at, rest), load_part(b.at, rest), load_part(c.at, rest)), rest);
  }
}

#define MAP_FUNCTION(name)                                                                                             \
  static void map_##name(float *const *refs, const int32_t *p) { map_rows(MAP_##name, refs, p); }
MAP_KINDS(MAP_FUNCTION)

#define MAP_ENTRY(name) map_##name,
static void (*const map_kernels[])(float *const *, const int32_t *) = {MAP_KINDS(MAP_ENTRY)};

// The elements that a thread takes at a time.
enum { MAP_PIECE = 8192 };

typedef struct {
  enum MapKind kind;
  float *const *refs;
  const int32_t *params;
  // A piece is `rows` whole rows, or one of the `chunks` of a long row.
  Size rows, chunks;
} Map;

static void map_piece(const void *argument, Size item, float *workspace) {
  const Map *m = argument;
  const int32_t *p = m->params;
  const Size row = item / m->chunks * m->rows, column = item % m->chunks * MAP_PIECE;
  (void)workspace;
  int32_t params[8] = {(int32_t)min_size(m->rows, p[0] - row), (int32_t)min_size(MAP_PIECE, p[1] - column)};
  float *refs[4] = {m->refs[0] + row * p[1] + column};
  for (int i = 1; i <= map_inputs(m->kind); i++) {
    params[2 * i] = p[2 * i], params[2 * i + 1] = p[2 * i + 1];
    refs[i] = m->refs[i] + row * p[2 * i] + column * p[2 * i + 1];
  }
  map_kernels[m->kind](refs, params);
}

INLINE void map(enum MapKind kind, float *const *refs, const int32_t *p, Host *host) {
  const double work = (double)p[0] * p[1] * ELEMENT_WORK;
  if (threads_for(host, work) == 1) {
    map_kernels[kind](refs, p);
    return;
  }
  const Map m = {kind, refs, p, ceil_div(MAP_PIECE, p[1]), ceil_div(p[1], MAP_PIECE)};
  parallel_for(host, map_piece, &m, ceil_div(p[0], m.rows) * m.chunks, work);
}

static void adam(float *const *refs, Size count) {
  float *new_params = refs[0], *new_m = refs[1], *new_v = refs[2];
  const float *params = refs[3], *old_m = refs[4], *old_v = refs[5], *grads = refs[6], *settings = refs[7];
  const Floats beta1 = splat(settings[ADAM_BETA1]), beta2 = splat(settings[ADAM_BETA2]);
  const float rate = settings[ADAM_LR] / settings[ADAM_CORRECTION1], unbias = 1 / settings[ADAM_CORRECTION2];
  const float scale = settings[ADAM_SCALE], epsilon = settings[ADAM_EPSILON];
  // Every load comes before any store, since a result may replace any of the inputs.
#define ADAM_STEP(read, write)                                                                                         \
  {                                                                                                                    \
    Floats g = read(grads + i) * scale, weights = read(params + i);                                                    \
    Floats m = fused(beta1, read(old_m + i), (1 - beta1) * g);                                                         \
    Floats v = fused(beta2, read(old_v + i), (1 - beta2) * g * g);                                                     \
    write(new_m + i, m);                                                                                               \
    write(new_v + i, v);                                                                                               \
    write(new_params + i, weights - rate * m / (square_root(v * unbias) + epsilon));                                   \
  }
#define LOAD_REST(from) load_part(from, count - i)
#define STORE_REST(to, x) store_part(to, x, count - i)
  Size i = 0;
  for (; i + LANES <= count; i += LANES) ADAM_STEP(load, store)
  if (i < count) ADAM_STEP(LOAD_REST, STORE_REST)
}
