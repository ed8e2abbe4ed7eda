// Rates the members by matches. Every rating is fitted anew in each generation, together with those of the archive and
// of the random player, so that in a cyclic game they do not climb merely by beating the latest elite.
import type { MemberState } from '../../agent/member/state.js';
import { SEED_LIMIT, stream } from '../../core/random.js';
import { mean, sum } from '../../core/statistics.js';
import { fitRatings } from '../../games/ratings.js';
import { frozenPolicy } from '../episodes/worker-context.js';
import type { Dispatcher } from '../jobs/dispatcher.js';
import type { Diverged, Job } from '../jobs/job.js';
import type { Entrant, Score, Scorer } from '../loop/contracts.js';
import { memberStepsOf, type RunState } from '../loop/run-state.js';
import type { GameTask, MatchTotals, Opponent } from './jobs.js';
import {
  archivedName,
  EMPTY_LEAGUE,
  type League,
  memberName,
  merged,
  RANDOM,
  resultOf,
  type Tally,
  thinned,
} from './league.js';
import { archivedOpponents } from './matchmaking.js';
import { SCORING_RATIO } from './schedule.js';

/** A member challenges at most this many of the others, and this many past elites besides the reigning one. */
const [MAX_CHALLENGED, PAST_ELITES] = [3, 2];

interface Settings {
  players: number;
  archiveSize: number;
  bots: readonly Opponent[];
}

/** The matches of the generation under way. */
interface Round {
  tallies: Tally[];
  scale: number;
  ratings: Record<string, number>;
}

export class RatingScorer implements Scorer<MemberState> {
  readonly rescoresElite = true;
  private round: Round | undefined;

  constructor(private readonly settings: Settings) {}

  async score(
    jobs: Dispatcher,
    run: RunState,
    entrants: Entrant<MemberState>[],
    step: number,
  ): Promise<(Score<MemberState> | Diverged)[]> {
    const members = entrants.slice(0, run.elite ? -1 : undefined);
    const archive = archivedOpponents(run);
    const names = [...members.map(({ slot }) => memberName(slot)), ...archive.slice(-1).map(({ name }) => name)];
    const random = stream(run.seed, 'matches', run.history.length);
    const opponents = this.pairings(members, archive, random.integer.bind(random));
    // A member whose games did not end in training has no length to go by.
    const moves = (step - memberStepsOf(run)) * members.length * SCORING_RATIO;
    const length = mean(members.map(({ carried }) => Number(carried ?? moves)));
    const { players } = this.settings;
    const games = players * Math.max(1, Math.floor(moves / opponents.flat().length / length / players));
    const match = { games, seed: random.integer(SEED_LIMIT) };
    const played = await Promise.all(
      entrants.map(({ slot, state }, i) => {
        const game: GameTask = { opponents: opponents[i], match };
        const job = { phase: 'evaluation', slot, state: frozenPolicy(state), budget: 0, device: 'cpu', game } as Job;
        return jobs.run<{ matches: MatchTotals[]; moves: number; metrics: Record<string, number> }>(job, step);
      }),
    );
    const totals = played.flatMap((result, i) =>
      result.outcome === 'done'
        ? result.matches.map((each, at) => ({ a: names[i], b: opponents[i][at].name, ...each }))
        : [],
    );
    jobs.scoringSteps += sum(played.map((result) => (result.outcome === 'done' ? result.moves : 0)));
    const { tallies: earlier, scale: earlierScale } = run.league ?? EMPTY_LEAGUE;
    const scale = Math.max(earlierScale, ...totals.map(({ largestMargin }) => largestMargin));
    const tallies = totals.map(({ largestMargin: _, ...tally }) => tally);
    const ratings = fitRatings(
      merged([...earlier, ...tallies]).map((tally) => resultOf(tally, scale)),
      RANDOM,
    );
    this.round = { tallies, scale, ratings };
    return played.map((result, i) => {
      const { state } = entrants[i];
      if (result.outcome === 'diverged') return { ...result, state };
      const metrics = { evalLength: result.moves / (games * opponents[i].length), ...result.metrics };
      return { outcome: 'done', state, fitness: ratings[names[i]], metrics };
    });
  }

  /**
   * The elite keeps its title only by beating the best member, by more than a standard error. Its rating would not do:
   * a policy that is easy to exploit may also win the most from weak opponents.
   */
  takesTitle(run: RunState, { slot }: Entrant<MemberState>): boolean {
    const { tallies, scale } = this.round as Round;
    const elite = archivedOpponents(run).at(-1)?.name;
    const match = tallies.find(({ a, b }) => a === memberName(slot) && b === elite);
    return !match || resultOf(match, scale).score >= 0.5 - 0.5 / Math.sqrt(match.games);
  }

  /** A member that has taken the title joins the archive, with its results against those who stay. */
  conclude(run: RunState, elite: MemberState, population: readonly MemberState[]) {
    const { tallies, scale, ratings } = this.round as Round;
    const before = (run.league ?? EMPTY_LEAGUE) as League;
    const entry = { generation: run.history.length + 1, state: frozenPolicy(elite) };
    const champion = memberName(population.indexOf(elite));
    const isNew = population.includes(elite);
    const archive = isNew ? thinned([...before.archive, entry], this.settings.archiveSize) : before.archive;
    const rename = (name: string): string => (name === champion ? archivedName(entry) : name);
    const staying = new Set([RANDOM, ...this.settings.bots.map(({ name }) => name), ...archive.map(archivedName)]);
    const kept = merged([
      ...before.tallies,
      ...tallies.map((tally) => ({ ...tally, a: rename(tally.a), b: rename(tally.b) })),
    ]);
    return {
      league: { archive, scale, tallies: kept.filter(({ a, b }) => staying.has(a) && staying.has(b)) },
      record: {
        ratings: isNew ? { ...ratings, [archivedName(entry)]: ratings[champion] } : ratings,
        results: merged(tallies).map((tally) => resultOf(tally, scale)),
      },
    };
  }

  /** The opponents of each member, and then of the elite. All of them meet the same past elites. */
  private pairings(
    members: Entrant<MemberState>[],
    archive: Opponent[],
    draw: (count: number) => number,
  ): Opponent[][] {
    const older = archive.slice(0, -1);
    const past = Array.from(
      { length: Math.min(PAST_ELITES, older.length) },
      () => older.splice(draw(older.length), 1)[0],
    );
    const fixed = [...past, ...this.settings.bots, { name: RANDOM }];
    const count = members.length;
    const challenged = (i: number): Opponent[] =>
      Array.from(
        { length: Math.min(MAX_CHALLENGED, Math.floor((count - (2 * i < count ? 0 : 1)) / 2)) },
        (_, ahead) => {
          const { slot, state } = members[(i + ahead + 1) % count];
          return { name: memberName(slot), state: frozenPolicy(state) };
        },
      );
    const ofMembers = members.map((_, i) => [...challenged(i), ...archive.slice(-1), ...fixed]);
    return archive.length > 0 ? [...ofMembers, fixed] : ofMembers;
  }
}
