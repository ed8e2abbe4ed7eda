// Draws tokens as src/llm/sampling.ts does, from the same random number, and without sorting the vocabulary.

struct Draw {
  int row, is_greedy, bans, top_k;
  float top_p, uniform;
};

// A row of probabilities, in which the banned tokens have none.
struct Distribution {
  const float *probabilities;
  const int *banned;
  int length, bans;
};

DEVICE float probability_of(const Distribution &d, int token) {
  for (int i = 0; i < d.bans; i++)
    if (d.banned[i] == token) return 0;
  return d.probabilities[token];
}

// The number or the total probability of the tokens whose probability has at least these bits. Positive floats are in
// the order of their bits.
DEVICE float measure_from(const Distribution &d, int bits, bool counts) {
  float total = 0;
  for (int token = threadIdx.x; token < d.length; token += SAMPLE_THREADS) {
    const float probability = probability_of(d, token);
    if (probability >= __int_as_float(bits)) total += counts ? 1 : probability;
  }
  return block_sum(total);
}

// A token in the order of falling probability: the `rank`-th of those with its probability, and the mass up to its end.
struct Place {
  float probability, mass;
  int rank;
};

// The first token at which the running count or mass reaches `target`, or else the last that has any probability.
DEVICE Place find_place(const Distribution &d, float target, bool counts) {
  target = fminf(target, measure_from(d, 1, counts));
  int low = 1;
  for (int high = 0x40000000; high - low > 1;) {
    const int middle = low + (high - low) / 2;
    const float measure = measure_from(d, middle, counts);
    if (measure > 0 && measure >= target) low = middle;
    else high = middle;
  }
  const float probability = __int_as_float(low), mass = measure_from(d, low + 1, false);
  const float above = measure_from(d, low + 1, true), ties = measure_from(d, low, true) - above;
  const float taken = fmaxf(1, fminf(ties, counts ? target - above : ceilf((target - mass) / probability)));
  return {probability, mass + taken * probability, (int)taken - 1};
}

// A token's weight: its probability or, if `tied` is positive, whether that is its probability.
DEVICE float weight_in(const Distribution &d, int token, float tied) {
  return tied > 0 ? probability_of(d, token) == tied : probability_of(d, token);
}

// For thread 0: the first token at which the running weight passes `left`, or else the last that has any weight.
DEVICE int find_token(const Distribution &d, float left, float tied) {
  __shared__ float weights[SAMPLE_THREADS];
  const int span = (d.length - 1) / SAMPLE_THREADS + 1, t = threadIdx.x;
  float own = 0;
  for (int token = t * span; token < min(d.length, (t + 1) * span); token++) own += weight_in(d, token, tied);
  weights[t] = own;
  __syncthreads();
  if (t > 0) return 0;
  int piece = 0, found = 0;
  float within = left;
  for (int i = 0; i < SAMPLE_THREADS && left >= 0; i++)
    if (weights[i] > 0) piece = i, within = left, left -= weights[i];
  for (int token = piece * span; token < min(d.length, (piece + 1) * span) && within >= 0; token++)
    if (weight_in(d, token, tied) > 0) found = token, within -= weight_in(d, token, tied);
  return found;
}

// A block makes one draw. refs: (token, probability) per draw, probabilities, draws, banned. p: vocabulary, banned.
KERNEL(sample_tokens, SAMPLE_THREADS) {
  const Draw draw = ((const Draw *)launch.refs[2])[blockIdx.x];
  const Distribution d = {launch.refs[1] + (Size)draw.row * launch.p[0], (const int *)launch.refs[3], launch.p[0],
                          draw.bans ? launch.p[1] : 0};
  float left = 0, tied = 0;
  if (draw.is_greedy) {
    for (int token = threadIdx.x; token < d.length; token += SAMPLE_THREADS) tied = fmaxf(tied, probability_of(d, token));
    tied = block_max(tied);
  } else if (draw.top_k == 0 && draw.top_p == 1) {
    left = draw.uniform * measure_from(d, 1, false);
  } else {
    float mass = draw.top_k > 0 ? find_place(d, draw.top_k, true).mass : measure_from(d, 1, false);
    if (draw.top_p < 1) mass = find_place(d, draw.top_p * mass, false).mass;
    // The factor keeps rounding from carrying the draw past the last token that the filters keep.
    const Place place = find_place(d, fminf(draw.uniform, 0.999999f) * mass, false);
    left = place.rank, tied = place.probability;
  }
  const int token = find_token(d, left, tied);
  if (threadIdx.x > 0) return;
  launch.refs[0][2 * blockIdx.x] = token;
  launch.refs[0][2 * blockIdx.x + 1] = d.probabilities[token];
}
