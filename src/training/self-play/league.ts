// What a self-play run remembers beyond its members: past elites, and the results among them and the fixed opponents.
import type { MemberState } from '../../agent/member/state.js';
import { argMax } from '../../core/statistics.js';
import type { PairResult } from '../../games/ratings.js';

/** The games of a pairing, and the sum over them of `a`'s return less the mean of the other players'. */
export interface Tally {
  a: string;
  b: string;
  games: number;
  margin: number;
}

export interface League<State = MemberState> {
  /** Frozen elites by the generation in which each took the title, oldest first. The last holds it now. */
  archive: { generation: number; state: State }[];
  tallies: Tally[];
  /** The largest margin of any game so far. It counts as a whole win, so that in poker the size of a pot matters. */
  scale: number;
}

/** The player who moves at random, and whose rating is 0. */
export const RANDOM = 'random';
export const memberName = (slot: number): string => `member ${slot}`;
export const archivedName = ({ generation }: { generation: number }): string => `generation ${generation}`;

export const EMPTY_LEAGUE: League = { archive: [], tallies: [], scale: 0 };

export function resultOf({ a, b, games, margin }: Tally, scale: number): PairResult {
  return { a, b, games, score: 0.5 + (scale > 0 ? margin / (2 * scale * games) : 0) };
}

/** Adds up the tallies of each pairing. */
export function merged(tallies: readonly Tally[]): Tally[] {
  const byPair = new Map<string, Tally>();
  for (const tally of tallies) {
    const { a, b, games, margin } =
      tally.a < tally.b ? tally : { ...tally, a: tally.b, b: tally.a, margin: -tally.margin };
    const before = byPair.get(`${a}\n${b}`) ?? { games: 0, margin: 0 };
    byPair.set(`${a}\n${b}`, { a, b, games: before.games + games, margin: before.margin + margin });
  }
  return [...byPair.values()];
}

/** Drops the elites whose neighbours are closest in time, so that the archive goes on spanning the whole run. */
export function thinned(archive: League['archive'], size: number): League['archive'] {
  if (archive.length <= size) return archive;
  const gaps = archive
    .slice(0, -1)
    .map((_, i) => (archive[i + 1].generation - (archive[i - 1]?.generation ?? 0)) / Math.sqrt(archive[i].generation));
  const crowded = argMax(gaps.map((gap) => -gap));
  return thinned(archive.toSpliced(crowded, 1), size);
}
