// Pooling, and the gradients that add into overlapping windows. The parameters are those of native/plan.h: the grid of
// windows (images, rows, columns) and the grid within one (rows, columns, channels), each as three (length, stride).

// refs: out, x. p: the two grids, kind.
KERNEL(pool, THREADS) {
  const int *windows = launch.p, *taps = launch.p + 6;
  if (thread_index() >= (Size)windows[0] * windows[2] * windows[4] * taps[4]) return;
  const unsigned i = thread_index(), window = i / taps[4], row = window / windows[4];
  const float *x = launch.refs[1] + (Size)(row / windows[2]) * windows[1] + row % windows[2] * windows[3] +
                   window % windows[4] * windows[5] + i % taps[4];
  const bool is_max = launch.p[12] == REDUCE_max;
  float total = is_max ? -INFINITE : 0;
  for (int y = 0; y < taps[0]; y++)
    for (int z = 0; z < taps[2]; z++) {
      const float value = x[y * taps[1] + z * taps[3]];
      total = is_max ? larger_of(total, value) : total + value;
    }
  launch.refs[0][i] = total;
}

// The position along an axis of windows that has this offset, with what is left of the offset, or -1 if there is none.
DEVICE int position_at(int *offset, int length, int stride) {
  const int position = length > 1 ? *offset / stride : 0;
  *offset -= position * stride;
  return position < length ? position : -1;
}

// Whether a tap before number `tap` of the window at `x` has the value `best`.
DEVICE bool has_earlier(const float *x, const int *taps, int tap, float best) {
  for (int earlier = 0; earlier < tap; earlier++)
    if (x[earlier / taps[2] * taps[1] + earlier % taps[2] * taps[3]] == best) return true;
  return false;
}

// Each element of the images sums what the windows that cover it give it. With SCATTER_TAPS, `dy` has a value for each
// tap of each window. Otherwise it has one for each window, which with SCATTER_MAX goes to the first largest element.
// refs: dx, dy, [x, the maxima]. p: the two grids, mode.
KERNEL(scatter_windows, THREADS) {
  const int *windows = launch.p, *taps = launch.p + 6, mode = launch.p[12], channels = taps[4];
  if (thread_index() >= (Size)windows[0] * windows[1]) return;
  const int i = thread_index(), image = i / windows[1], channel = i % channels, count = taps[0] * taps[2];
  float sum = 0;
  for (int y = 0, tap = 0; y < taps[0]; y++)
    for (int z = 0; z < taps[2]; z++, tap++) {
      const int tap_offset = y * taps[1] + z * taps[3];
      int rest = i % windows[1] - channel - tap_offset;
      if (rest < 0) continue;
      const int row = position_at(&rest, windows[2], windows[3]), column = position_at(&rest, windows[4], windows[5]);
      if (row < 0 || column < 0 || rest != 0) continue;
      const Size window = ((Size)image * windows[2] + row) * windows[4] + column;
      const Size at = (mode == SCATTER_TAPS ? window * count + tap : window) * channels + channel;
      if (mode == SCATTER_MAX) {
        const float *x = launch.refs[2] + i, best = launch.refs[3][at];
        if (*x != best || has_earlier(x - tap_offset, taps, tap, best)) continue;
      }
      sum += launch.refs[1][at];
    }
  launch.refs[0][i] = sum;
}
