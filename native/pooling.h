// The largest element or the sum of each window, channel by channel, and their gradients. A thread takes whole images.
#include "functions.h"
#include "windows.h"

typedef struct {
  enum ReduceKind kind;
  float *const *refs;
  const int32_t *windows, *taps;
} Pooling;

// Loops over each vector of channels of each window of an image. Its offset is `at` in the images, and `place` in the
// result.
#define EACH_WINDOW                                                                                                    \
  for (Size row = 0, pixel = image * windows[2] * windows[4]; row < windows[2]; row++)                                 \
    for (Size column = 0; column < windows[4]; column++, pixel++)                                                      \
      for (Size left = taps[4], place = pixel * left, at = image * windows[1] + row * windows[3] + column * windows[5]; \
           left > 0; left -= LANES, at += LANES, place += LANES)

#define EACH_TAP                                                                                                       \
  for (Size y = 0; y < taps[0]; y++)                                                                                   \
    for (Size i = 0, tap = at + y * taps[1]; i < taps[2]; i++, tap += taps[3])

static void pool_image(const void *argument, Size image, float *workspace) {
  const Pooling *p = argument;
  const int32_t *windows = p->windows, *taps = p->taps;
  const int largest = p->kind == REDUCE_MAX;
  const float *x = p->refs[1];
  (void)workspace;
  EACH_WINDOW {
    Floats total = splat(largest ? -INFINITE : 0);
    EACH_TAP {
      const Floats value = load_upto(x + tap, left);
      total = largest ? larger_of(total, value) : total + value;
    }
    store_upto(p->refs[0] + place, total, left);
  }
}

// Of several largest elements, the first gets the gradient.
static void unpool_image(const void *argument, Size image, float *workspace) {
  const Pooling *p = argument;
  const int32_t *windows = p->windows, *taps = p->taps;
  float *dx = p->refs[0];
  (void)workspace;
  clear(dx + image * windows[1], windows[1]);
  EACH_WINDOW {
    Floats dy = load_upto(p->refs[1] + place, left);
    if (p->kind == REDUCE_SUM) {
      EACH_TAP store_upto(dx + tap, load_upto(dx + tap, left) + dy, left);
      continue;
    }
    const Floats best = load_upto(p->refs[3] + place, left);
    EACH_TAP {
      const Ints wins = load_upto(p->refs[2] + tap, left) == best;
      store_upto(dx + tap, load_upto(dx + tap, left) + choose(wins, dy, splat(0)), left);
      dy = choose(wins, splat(0), dy);
    }
  }
}

static void pooling(enum ReduceKind kind, int gradient, float *const *refs, const int32_t *p, Host *host) {
  const Pooling whole = {kind, refs, p, p + GRID};
  parallel_for(host, gradient ? unpool_image : pool_image, &whole, p[0], (double)grid_size(p) * grid_size(p + GRID) * ELEMENT_WORK);
}
