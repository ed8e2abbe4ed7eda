import { drawWeighted, sum } from '../core/statistics.js';

interface Filters {
  /** 0 means no limit. */
  topK: number;
  topP: number;
  /** Tokens that may not be chosen. */
  banned: readonly number[];
}

/**
 * The tokens that top-k and then top-p keep, likeliest first. To avoid sorting the whole vocabulary, only tokens above
 * a threshold are sorted, and the threshold is lowered until enough tokens pass it.
 */
function topTokens(probabilities: Float32Array, total: number, { topK, topP }: Filters): number[] {
  for (let threshold = total / 256; ; threshold = threshold > 1e-12 ? threshold / 32 : 0) {
    const tokens: number[] = [];
    let mass = 0;
    for (let token = 0; token < probabilities.length; token++) {
      if (probabilities[token] <= threshold) continue;
      tokens.push(token);
      mass += probabilities[token];
    }
    if (threshold > 0 && (topK > 0 ? tokens.length < topK : mass < topP * total)) continue;
    tokens.sort((a, b) => probabilities[b] - probabilities[a]);
    if (topK > 0) tokens.splice(topK);
    let wanted = topP * (topK > 0 ? sum(tokens.map((token) => probabilities[token])) : total);
    let kept = 0;
    do wanted -= probabilities[tokens[kept++]];
    while (wanted > 0 && kept < tokens.length);
    return tokens.slice(0, kept);
  }
}

/** Draws a token by a `uniform` number in [0, 1), or without one takes the likeliest. */
export function chooseToken(probabilities: Float32Array, filters: Filters, uniform: number | undefined): number {
  const { topK, topP, banned } = filters;
  const allowed = banned.length > 0 ? probabilities.slice() : probabilities;
  for (const token of banned) allowed[token] = 0;
  if (uniform === undefined) {
    let best = 0;
    for (let token = 1; token < allowed.length; token++) if (allowed[token] > allowed[best]) best = token;
    return best;
  }
  const total = sum(allowed);
  if (total === 0 || (topK === 0 && topP === 1)) return drawWeighted(allowed, uniform, total);
  const tokens = topTokens(allowed, total, filters);
  const weights = tokens.map((token) => allowed[token]);
  return tokens[drawWeighted(weights, uniform)];
}
