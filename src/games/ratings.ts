/** A pairing's result: the mean score of `a` against `b`, from 0 to 1, over some games. */
export interface PairResult {
  a: string;
  b: string;
  score: number;
  games: number;
}

const ELO_PER_LOGIT = 400 / Math.LN10;
/** Each pairing also counts this many draws, so that a player who never loses has a finite rating. */
const PRIOR_DRAWS = 1;
const MAX_SWEEPS = 5000;

/** The score that a player is expected to make against one who is rated `lead` lower. */
export function expectedScore(lead: number): number {
  return 1 / (1 + Math.exp(-lead / ELO_PER_LOGIT));
}

/**
 * Fits the Bradley-Terry model by maximum likelihood, with Newton's method on one player at a time. The ratings are on
 * Elo's scale, and that of `anchor` is 0.
 */
export function fitRatings(results: readonly PairResult[], anchor: string): Record<string, number> {
  const names = [...new Set([anchor, ...results.flatMap(({ a, b }) => [a, b])])];
  const pairings = names.map((name) =>
    results
      .filter(({ a, b }) => a === name || b === name)
      .map(({ a, b, score, games }) => ({
        other: names.indexOf(a === name ? b : a),
        games: games + PRIOR_DRAWS,
        points: games * (a === name ? score : 1 - score) + PRIOR_DRAWS / 2,
      })),
  );
  const ratings = names.map(() => 0);
  for (let sweep = 0, largest = Infinity; sweep < MAX_SWEEPS && largest > 1e-5; sweep++) {
    largest = 0;
    for (const [player, own] of pairings.entries()) {
      let [slope, curvature] = [0, 1e-9];
      for (const { other, games, points } of own) {
        const expected = expectedScore(ratings[player] - ratings[other]);
        slope += points - games * expected;
        curvature += games * expected * (1 - expected);
      }
      const step = Math.max(-1, Math.min(1, slope / curvature));
      ratings[player] += ELO_PER_LOGIT * step;
      largest = Math.max(largest, Math.abs(step));
    }
  }
  return Object.fromEntries(names.map((name, player) => [name, ratings[player] - ratings[0]]));
}
