// Attention over a tree of tokens. A token's ancestors are taken from the oldest that it sees down, in blocks counted
// from that one, so its result does not depend on where they are stored.
#include "heads.h"
#include "parallel.h"
#include "softmax.h"
#include "source.h"

// How many ancestors the workspace holds. A longer chain is walked again for each chunk of this length.
enum { MAX_PATH_NODES = 512 * KEY_BLOCK };
_Static_assert((int)MAX_PATH_NODES <= WORKSPACE_FLOATS, "a path must fit the workspace");

// Past keys or values. Streamed ones are copied to the scratch when first needed, a page at a time.
typedef struct {
  Source source;
  float *rows;
  int32_t *fetched;
} Cache;

static Cache open_cache(Source source, float *scratch, Size slots, Size width) {
  if (!is_streamed(&source)) return (Cache){source, read_source(&source, 0, 0, NULL), NULL};
  clear(scratch + slots * width, ceil_div(slots, CACHE_PAGE));
  return (Cache){source, scratch, (int32_t *)scratch + slots * width};
}

INLINE float *cached_row(const Cache *cache, Size slot, Size slots, Size width) {
  if (is_streamed(&cache->source) && !cache->fetched[slot / CACHE_PAGE]) {
    const Size first = slot - slot % CACHE_PAGE;
    read_source(&cache->source, first * width, min_size(CACHE_PAGE, slots - first) * width, cache->rows + first * width);
    cache->fetched[slot / CACHE_PAGE] = 1;
  }
  return cache->rows + slot * width;
}

typedef struct {
  Cache past_keys, past_values;
  float *q, *k, *v, *out;
  SoftmaxTotals *totals;
  const float *parents;
  Size tokens, count, heads, groups, size, past;
  // How many nodes of its chain a token sees, itself included. 0 means all.
  Size window;
  float scale;
  // How many key heads one item of the forward pass covers.
  Size span;
  // These are used only by the gradient. `partials` has the partial sums of dk and dv.
  float *dy, *dq, *partials;
  _Atomic int *failed;
} Attention;

// Returns the length of the chain from a token to its root or the edge of its window, or 0 if a parent is invalid.
// After skipping `skip` nodes, it writes the next MAX_PATH_NODES to `path`, from its end backwards.
static Size walk_to_root(const Attention *a, Size token, Size skip, int32_t *path) {
  const Size past = a->past, longest = past + token + 1;
  Size depth = 0;
  for (Size node = past + token; node != -1; depth++) {
    if (depth == longest) return 0;
    if ((size_t)(depth - skip) < MAX_PATH_NODES) path[MAX_PATH_NODES - 1 - (depth - skip)] = (int32_t)node;
    if (depth + 1 == a->window) return a->window;
    Size parent = read_index(a->parents, node);
    if (parent < -1 || parent >= (node < past ? past : node)) return 0;
    node = parent;
  }
  return depth;
}

// An iterator over a token's ancestors, a block at a time.
typedef struct {
  Size token, depth, done, count;
  int32_t *path;
  const int32_t *nodes;
  float *keys[KEY_BLOCK], *values[KEY_BLOCK];
} Ancestors;

static void find_ancestors(Ancestors *c, const Attention *a, Size token, float *workspace) {
  c->token = token, c->done = c->count = 0, c->path = (int32_t *)workspace;
  c->depth = walk_to_root(a, token, 0, c->path);
  if (!c->depth) *a->failed = 1;
}

static int next_block(Ancestors *c, const Attention *a) {
  c->done += c->count;
  const Size left = c->depth - c->done, chunk = min_size(left, MAX_PATH_NODES), width = a->groups * a->size;
  if (!left) return 0;
  if (c->done % MAX_PATH_NODES) {
    c->nodes += KEY_BLOCK;
  } else {
    if (c->depth > MAX_PATH_NODES && walk_to_root(a, c->token, left - chunk, c->path) != c->depth) {
      *a->failed = 1;
      return 0;
    }
    c->nodes = c->path + MAX_PATH_NODES - chunk;
  }
  const Size count = c->count = min_size(left, KEY_BLOCK);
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
  const Size size = a->size, per_group = a->heads / a->groups;
  const Size start = token * a->heads + first * per_group, end = start + a->span * per_group;
  clear(a->out + start * size, (end - start) * size);
  for (Size at = start; at < end; at++) a->totals[at] = NO_SCORES;
  _Alignas(64) float scores[HEAD_TILE * KEY_BLOCK];
  Ancestors c;
  for (find_ancestors(&c, a, token, workspace); next_block(&c, a);)
    for (Size group = first; group < first + a->span; group++)
      for (Size head = 0; head < per_group; head += HEAD_TILE) {
        const Size heads = min_size(HEAD_TILE, per_group - head), at = token * a->heads + group * per_group + head;
        // Past keys and values are seldom in the processor's caches, so each product prefetches the rows of the next.
        const int cold = a->past && head == 0, more = cold && group + 1 < first + a->span;
        const Block keys = {c.keys, group * size, c.count, size, cold ? c.values : NULL, group * size};
        const Block values = {c.values, group * size, c.count, size, more ? c.keys : NULL, (group + 1) * size};
        score(heads, scores, a->q + at * size, &keys);
        for (Size h = 0; h < heads; h++) {
          float rescale = update_softmax(a->totals + at + h, scores + h * KEY_BLOCK, c.count, a->scale);
          if (c.done) scale_row(a->out + (at + h) * size, size, rescale);
        }
        weighted_sum(heads, a->out + at * size, scores, &values);
      }
  for (Size at = start; at < end; at++) scale_row(a->out + at * size, size, 1 / a->totals[at].sum);
}

// `inputs` are q, k, v, parents and count.
static Attention read_attention(float *const *inputs, const int32_t *p, _Atomic int *failed) {
  Attention a = {.q = inputs[0], .k = inputs[1], .v = inputs[2], .parents = inputs[3], .failed = failed};
  a.tokens = p[0], a.heads = p[1], a.groups = p[2], a.size = p[3], a.past = p[4], a.window = p[5];
  a.count = read_count(inputs[4], a.tokens);
  a.scale = 1 / __builtin_sqrtf((float)a.size);
  return a;
}

// Estimates the cost, guessing at the chains' lengths, which are not known yet. These products run at half the speed of
// a large matrix product.
INLINE double attention_work(const Attention *a) {
  return 4.0 * a->count * a->heads * a->size * min_size(a->past + a->count, 512);
}

static enum Status attention(float *const *refs, Source keys, Source values, const int32_t *p, Host *host) {
  _Atomic int failed = 0;
  Attention a = read_attention(refs + 3, p, &failed);
  a.out = refs[0], a.totals = (SoftmaxTotals *)refs[1];
  if (a.past) {
    const Size width = a.groups * a.size;
    a.past_keys = open_cache(keys, refs[2], a.past, width);
    a.past_values = open_cache(values, refs[2] + a.past * width + ceil_div(a.past, CACHE_PAGE), a.past, width);
  }
  // One item covers all of a token's key heads, and walks to the root once, unless that leaves the threads too few
  // items.
  a.span = host->threads > 1 && a.count < 2 * host->threads ? 1 : a.groups;
  parallel_for(host, attend, &a, a.count * (a.groups / a.span), attention_work(&a));
  clear(a.out + a.count * a.heads * a.size, (a.tokens - a.count) * a.heads * a.size);
  return failed ? STATUS_BAD_INDEX : STATUS_OK;
}

INLINE float dot(const float *x, const float *y, Size length) {
  Floats sums = splat(0);
  for (Size i = 0; i < length; i += LANES) sums = fused(load_upto(x + i, length - i), load_upto(y + i, length - i), sums);
  return sum_lanes(sums);
}

// One of a key head's partial sums: for each token, dk and then dv.
INLINE float *partial_of(const Attention *a, Size group, Size part) {
  return a->partials + (group * ATTENTION_PARTIALS + part) * a->tokens * 2 * a->size;
}

// Many tokens add to one key's gradient. They are divided among a fixed number of partial sums, so that the order of
// summation does not depend on the threads.
static void attend_gradient(const void *argument, Size item, float *workspace) {
  const Attention *a = argument;
  const Size group = item / ATTENTION_PARTIALS, part = item % ATTENTION_PARTIALS;
  const Size size = a->size, per_group = a->heads / a->groups;
  float *sums = partial_of(a, group, part), *rows[KEY_BLOCK];
  clear(sums, a->count * 2 * size);
  _Alignas(64) float weights[HEAD_TILE * KEY_BLOCK], dscores[HEAD_TILE * KEY_BLOCK];
  Ancestors c;
  for (Size token = part; token < a->count; token += ATTENTION_PARTIALS) {
    const Size start = token * a->heads + group * per_group;
    clear(a->dq + start * size, per_group * size);
    for (find_ancestors(&c, a, token, workspace); next_block(&c, a);) {
      const Block keys = {c.keys, group * size, c.count, size}, values = {c.values, group * size, c.count, size};
      for (Size j = 0; j < c.count; j++) rows[j] = sums + c.nodes[j] * 2 * size;
      for (Size at = start; at < start + per_group; at += HEAD_TILE) {
        const Size heads = min_size(HEAD_TILE, start + per_group - at);
        const float *q = a->q + at * size, *dy = a->dy + at * size;
        score(heads, weights, q, &keys);
        score(heads, dscores, dy, &values);
        for (Size h = 0; h < heads; h++) {
          const float max = a->totals[at + h].max, inverse = 1 / a->totals[at + h].sum;
          const float mean_dscore = dot(dy + h * size, a->out + (at + h) * size, size);
          for (Size j = h * KEY_BLOCK; j < h * KEY_BLOCK + c.count; j += LANES) {
            Floats weight = exponential(load(weights + j) * a->scale - max) * inverse;
            store(weights + j, weight);
            store(dscores + j, weight * (load(dscores + j) - mean_dscore) * a->scale);
          }
        }
        weighted_sum(heads, a->dq + at * size, dscores, &keys);
        scatter_add(heads, q, dscores, &(Block){rows, 0, c.count, size});
        scatter_add(heads, dy, weights, &(Block){rows, size, c.count, size});
      }
    }
  }
}

typedef struct {
  const Attention *attention;
  float *dk_and_dv;
} Merge;

// Adds up the partial sums of one key head's dk or dv.
static void sum_partials(const void *argument, Size item, float *workspace) {
  const Merge *merge = argument;
  const Attention *a = merge->attention;
  const Size size = a->size, group = item % a->groups, which = item / a->groups;
  (void)workspace;
  for (Size token = 0; token < a->tokens; token++)
    for (Size i = 0; i < size; i += LANES) {
      Floats sum = splat(0);
      for (Size part = 0; token < a->count && part < ATTENTION_PARTIALS; part++)
        sum += load_upto(partial_of(a, group, part) + (2 * token + which) * size + i, size - i);
      store_upto(merge->dk_and_dv + ((which * a->tokens + token) * a->groups + group) * size + i, sum, size - i);
    }
}

static enum Status attention_gradient(float *const *refs, const int32_t *p, Host *host) {
  _Atomic int failed = 0;
  Attention a = read_attention(refs + 3, p, &failed);
  a.dq = refs[0], a.partials = refs[2], a.out = refs[8], a.totals = (SoftmaxTotals *)refs[9], a.dy = refs[10];
  parallel_for(host, attend_gradient, &a, a.groups * ATTENTION_PARTIALS, 2.5 * attention_work(&a));
  const double elements = 2.0 * a.tokens * a.groups * a.size * ATTENTION_PARTIALS;
  parallel_for(host, sum_partials, &(Merge){&a, refs[1]}, 2 * a.groups, elements * ELEMENT_WORK);
  clear(a.dq + a.count * a.heads * a.size, (a.tokens - a.count) * a.heads * a.size);
  return failed ? STATUS_BAD_INDEX : STATUS_OK;
}
