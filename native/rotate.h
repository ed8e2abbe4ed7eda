// Rotary position embedding: elements i and i + half of a head are rotated as a pair.
#include "parallel.h"

enum { ROTATE_TOKENS = 8 };

typedef struct {
  float *const *refs;
  Size tokens, heads, half;
  float sign;
} Rotation;

static void rotate_tokens(const void *argument, Size item, float *workspace) {
  const Rotation r = *(const Rotation *)argument;
  (void)workspace;
  for (Size token = item * ROTATE_TOKENS, end = min_size(token + ROTATE_TOKENS, r.tokens); token < end; token++)
    for (Size i = 0, left = r.half; left > 0; i += LANES, left -= LANES) {
      const Floats cosine = load_upto(r.refs[2] + token * r.half + i, left);
      const Floats sine = load_upto(r.refs[3] + token * r.half + i, left) * r.sign;
      for (Size head = 0; head < r.heads; head++) {
        const Size at = (token * r.heads + head) * 2 * r.half + i;
        const Floats a = load_upto(r.refs[1] + at, left), b = load_upto(r.refs[1] + at + r.half, left);
        store_upto(r.refs[0] + at, a * cosine - b * sine, left);
        store_upto(r.refs[0] + at + r.half, b * cosine + a * sine, left);
      }
    }
}

static void rotate(enum Direction direction, float *const *refs, const int32_t *p, Host *host) {
  const Rotation r = {refs, p[0], p[1], p[2], direction == FORWARD ? 1 : -1};
  parallel_for(host, rotate_tokens, &r, ceil_div(r.tokens, ROTATE_TOKENS), 2.0 * r.tokens * r.heads * r.half * ELEMENT_WORK);
}
