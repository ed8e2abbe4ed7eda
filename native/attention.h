// Attention over a tree of tokens. A token's ancestors are taken from the root down, in blocks counted from the root,
// so its result does not depend on where they are stored.
#include "heads.h"
#include "share.h"
#include "softmax.h"
#include "source.h"

// The ancestors that the workspace holds. A longer chain is walked again for each such stretch.
enum { PATH = 512 * KEY_BLOCK };
_Static_assert((int)PATH <= WORKSPACE_FLOATS, "a path must fit the workspace");

// Past keys or values. Streamed ones are copied to the scratch when first needed, a page at a time.
typedef struct {
  Source source;
  float *rows;
  int32_t *fetched;
} Cache;

static Cache open_cache(Source source, float *scratch, Size slots, Size width) {
  if (!is_streamed(&source)) return (Cache){source, borrow(&source, 0, 0, NULL), NULL};
  clear(scratch + slots * width, pieces(slots, CACHE_PAGE));
  return (Cache){source, scratch, (int32_t *)scratch + slots * width};
}

INLINE float *cached_row(const Cache *cache, Size slot, Size slots, Size width) {
  if (is_streamed(&cache->source) && !cache->fetched[slot / CACHE_PAGE]) {
    const Size first = slot - slot % CACHE_PAGE;
    borrow(&cache->source, first * width, smaller(CACHE_PAGE, slots - first) * width, cache->rows + first * width);
    cache->fetched[slot / CACHE_PAGE] = 1;
  }
  return cache->rows + slot * width;
}

typedef struct {
  Cache past_keys, past_values;
  float *q, *k, *v, *out;
  Totals *totals;
  const float *parents;
  Size tokens, count, heads, groups, size, past;
  float scale;
  // The key heads in one item of the forward pass.
  Size span;
  // For the gradient. `shares` has the partial sums of dk and dv.
  float *dy, *dq, *shares;
  _Atomic int *failed;
} Attention;

// Returns the length of the chain from a token to its root, or 0 if it is broken. Skipping `skip` nodes, it writes the
// next PATH to `path`, from its end backwards.
static Size climb(const Attention *a, Size token, Size skip, int32_t *path) {
  const Size past = a->past, longest = past + token + 1;
  Size depth = 0;
  for (Size node = past + token; node != -1; depth++) {
    if (depth == longest) return 0;
    if ((size_t)(depth - skip) < PATH) path[PATH - 1 - (depth - skip)] = (int32_t)node;
    Size parent = read_index(a->parents, node);
    if (parent < -1 || parent >= (node < past ? past : node)) return 0;
    node = parent;
  }
  return depth;
}

// A token's ancestors, a block at a time.
typedef struct {
  Size token, depth, done, count;
  int32_t *path;
  const int32_t *nodes;
  float *keys[KEY_BLOCK], *values[KEY_BLOCK];
} Ancestors;

static void find_ancestors(Ancestors *c, const Attention *a, Size token, float *workspace) {
  c->token = token, c->done = c->count = 0, c->path = (int32_t *)workspace;
  c->depth = climb(a, token, 0, c->path);
  if (!c->depth) *a->failed = 1;
}

static int next_block(Ancestors *c, const Attention *a) {
  c->done += c->count;
  const Size left = c->depth - c->done, stretch = smaller(left, PATH), width = a->groups * a->size;
  if (!left) return 0;
  if (c->done % PATH) {
    c->nodes += KEY_BLOCK;
  } else {
    if (c->depth > PATH && climb(a, c->token, left - stretch, c->path) != c->depth) {
      *a->failed = 1;
      return 0;
    }
    c->nodes = c->path + PATH - stretch;
  }
  const Size count = c->count = smaller(left, KEY_BLOCK);
  for (Size j = 0; j < count; j++) {
    const Size node = c->nodes[j], token = node - a->past;
    c->keys[j] = token < 0 ? cached_row(&a->past_keys, node, a->past, width) : a->k + token * width;
    c->values[j] = token < 0 ? cached_row(&a->past_values, node, a->past, width) : a->v + token * width;
  }
  for (Size j = count; j % LANES; j++) c->keys[j] = c->keys[0], c->values[j] = c->values[0];
  return 1;
}

static void attend(const void *argument, Size item, float *workspace) {
  const Attention *a = argument;
  const Size items = a->groups / a->span, token = item / items, first = item % items * a->span;
  const Size size = a->size, sharing = a->heads / a->groups;
  const Size start = token * a->heads + first * sharing, end = start + a->span * sharing;
  clear(a->out + start * size, (end - start) * size);
  for (Size at = start; at < end; at++) a->totals[at] = NO_SCORES;
  _Alignas(64) float scores[HEAD_TILE * KEY_BLOCK];
  Ancestors c;
  for (find_ancestors(&c, a, token, workspace); next_block(&c, a);)
    for (Size group = first; group < first + a->span; group++)
      for (Size head = 0; head < sharing; head += HEAD_TILE) {
        const Size heads = smaller(HEAD_TILE, sharing - head), at = token * a->heads + group * sharing + head;
        // A past is seldom in the processor's caches, so each product fetches the rows of the next.
        const int cold = a->past && head == 0, more = cold && group + 1 < first + a->span;
        const Block keys = {c.keys, group * size, c.count, size, cold ? c.values : NULL, group * size};
        const Block values = {c.values, group * size, c.count, size, more ? c.keys : NULL, (group + 1) * size};
        score(heads, scores, a->q + at * size, &keys);
        for (Size h = 0; h < heads; h++) {
          float shrink = absorb_scores(a->totals + at + h, scores + h * KEY_BLOCK, c.count, a->scale);
          if (c.done) scale_row(a->out + (at + h) * size, size, shrink);
        }
        blend(heads, a->out + at * size, scores, &values);
      }
  for (Size at = start; at < end; at++) scale_row(a->out + at * size, size, 1 / a->totals[at].sum);
}

// `inputs` are q, k, v, parents and count.
static Attention read_attention(float *const *inputs, const int32_t *p, _Atomic int *failed) {
  Attention a = {.q = inputs[0], .k = inputs[1], .v = inputs[2], .parents = inputs[3], .failed = failed};
  a.tokens = p[0], a.heads = p[1], a.groups = p[2], a.size = p[3], a.past = p[4];
  a.count = read_count(inputs[4], a.tokens);
  a.scale = 1 / __builtin_sqrtf((float)a.size);
  return a;
}

// The chains' lengths are not known yet, so this guesses at them. These products run at half the speed of a large one.
INLINE double attention_work(const Attention *a) {
  return 4.0 * a->count * a->heads * a->size * smaller(a->past + a->count, 512);
}

static enum Status attention(float *const *refs, Source keys, Source values, const int32_t *p, Host *host) {
  _Atomic int failed = 0;
  Attention a = read_attention(refs + 3, p, &failed);
  a.out = refs[0], a.totals = (Totals *)refs[1];
  if (a.past) {
    const Size width = a.groups * a.size;
    a.past_keys = open_cache(keys, refs[2], a.past, width);
    a.past_values = open_cache(values, refs[2] + a.past * width + pieces(a.past, CACHE_PAGE), a.past, width);
  }
  // A token's key heads share one climb, unless the threads would run short of items.
  a.span = host->threads > 1 && a.count < 2 * host->threads ? 1 : a.groups;
  share(host, attend, &a, a.count * (a.groups / a.span), attention_work(&a));
  clear(a.out + a.count * a.heads * a.size, (a.tokens - a.count) * a.heads * a.size);
  return failed ? STATUS_BAD_INDEX : STATUS_OK;
}

INLINE float dot(const float *x, const float *y, Size length) {
  Floats sums = splat(0);
  for (Size i = 0; i < length; i += LANES) sums = fused(load_upto(x + i, length - i), load_upto(y + i, length - i), sums);
  return sum_lanes(sums);
}

// The partial sums of one key head in one share: for each token, dk and then dv.
INLINE float *share_of(const Attention *a, Size group, Size part) {
  return a->shares + (group * ATTENTION_SHARES + part) * a->tokens * 2 * a->size;
}

// Many tokens add to one key's gradient. They are dealt into a fixed number of shares, so that the order of the sum
// does not depend on the threads.
static void attend_backwards(const void *argument, Size item, float *workspace) {
  const Attention *a = argument;
  const Size group = item / ATTENTION_SHARES, part = item % ATTENTION_SHARES;
  const Size size = a->size, sharing = a->heads / a->groups;
  float *sums = share_of(a, group, part), *rows[KEY_BLOCK];
  clear(sums, a->count * 2 * size);
  _Alignas(64) float weights[HEAD_TILE * KEY_BLOCK], pulls[HEAD_TILE * KEY_BLOCK];
  Ancestors c;
  for (Size token = part; token < a->count; token += ATTENTION_SHARES) {
    const Size start = token * a->heads + group * sharing;
    clear(a->dq + start * size, sharing * size);
    for (find_ancestors(&c, a, token, workspace); next_block(&c, a);) {
      const Block keys = {c.keys, group * size, c.count, size}, values = {c.values, group * size, c.count, size};
      for (Size j = 0; j < c.count; j++) rows[j] = sums + c.nodes[j] * 2 * size;
      for (Size at = start; at < start + sharing; at += HEAD_TILE) {
        const Size heads = smaller(HEAD_TILE, start + sharing - at);
        const float *q = a->q + at * size, *dy = a->dy + at * size;
        score(heads, weights, q, &keys);
        score(heads, pulls, dy, &values);
        for (Size h = 0; h < heads; h++) {
          const float peak = a->totals[at + h].peak, inverse = 1 / a->totals[at + h].sum;
          const float mean_pull = dot(dy + h * size, a->out + (at + h) * size, size);
          for (Size j = h * KEY_BLOCK; j < h * KEY_BLOCK + c.count; j += LANES) {
            Floats weight = exponential(load(weights + j) * a->scale - peak) * inverse;
            store(weights + j, weight);
            store(pulls + j, weight * (load(pulls + j) - mean_pull) * a->scale);
          }
        }
        blend(heads, a->dq + at * size, pulls, &keys);
        deposit(heads, q, pulls, &(Block){rows, 0, c.count, size});
        deposit(heads, dy, weights, &(Block){rows, size, c.count, size});
      }
    }
  }
}

typedef struct {
  const Attention *attention;
  float *dk_and_dv;
} Merge;

// One key head's dk or dv.
static void merge_shares(const void *argument, Size item, float *workspace) {
  const Merge *merge = argument;
  const Attention *a = merge->attention;
  const Size size = a->size, group = item % a->groups, which = item / a->groups;
  (void)workspace;
  for (Size token = 0; token < a->tokens; token++)
    for (Size i = 0; i < size; i += LANES) {
      Floats sum = splat(0);
      for (Size part = 0; token < a->count && part < ATTENTION_SHARES; part++)
        sum += load_upto(share_of(a, group, part) + (2 * token + which) * size + i, size - i);
      store_upto(merge->dk_and_dv + ((which * a->tokens + token) * a->groups + group) * size + i, sum, size - i);
    }
}

static enum Status attention_gradient(float *const *refs, const int32_t *p, Host *host) {
  _Atomic int failed = 0;
  Attention a = read_attention(refs + 3, p, &failed);
  a.dq = refs[0], a.shares = refs[2], a.out = refs[8], a.totals = (Totals *)refs[9], a.dy = refs[10];
  share(host, attend_backwards, &a, a.groups * ATTENTION_SHARES, 2.5 * attention_work(&a));
  const double elements = 2.0 * a.tokens * a.groups * a.size * ATTENTION_SHARES;
  share(host, merge_shares, &(Merge){&a, refs[1]}, 2 * a.groups, elements * ELEMENT_WORK);
  clear(a.dq + a.count * a.heads * a.size, (a.tokens - a.count) * a.heads * a.size);
  return failed ? STATUS_BAD_INDEX : STATUS_OK;
}
