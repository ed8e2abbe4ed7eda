// Scoring within a budget, by racing: members play the same seeds in batches, and those that fall clearly behind stop
// playing. Training episodes count too, and cost nothing.
import type { TrainingEpisodes } from '../../agent/collecting/open-episodes.js';
import type { MemberState } from '../../agent/member/state.js';
import { mean, standardError, sum } from '../../core/statistics.js';
import type { Dispatcher } from '../jobs/dispatcher.js';
import type { Diverged } from '../jobs/job.js';
import type { Entrant, Score, Scorer } from '../loop/contracts.js';
import type { Elite, RunState, Witness } from '../loop/run-state.js';
import { BUDGET_TOLERANCE } from '../loop/stopping.js';
import type { StepBudget } from './budget.js';
import { boundOf, contenders, fitnessesOf, isClearlyWorse, type Rival } from './race-estimates.js';
import type { EpisodeScorer, Samples } from './scorer.js';

/** A race ends once each rival has this many scores. The run's last race has no such limit. */
const MAX_SAMPLES = 8;
/** The elite races again once in this many generations, so that a lucky score does not keep it in place. */
const ELITE_INTERVAL = 4;
/** A member that seems to meet the target plays fresh episodes in batches, until its mean is clear or at this limit. */
const TARGET_TEST = { batch: 8, least: 16, most: 64 };

/** Whether the elite was chosen in the last generation without fresh episodes, so that its fitness is biased upwards. */
function isUnconfirmed({ history }: RunState): boolean {
  const last = history.at(-1);
  return Boolean(last?.members.some(({ id, fitness }) => id === last.eliteId && fitness === last.eliteFitness));
}

export class RacingScorer implements Scorer<MemberState> {
  /** The elite plays while its fitness is unconfirmed, now and then, and in the last scoring. */
  readonly rescoresElite = true;
  /** How many scores the best entrant has in the current generation. */
  private samples = 0;
  private episodeLength = 0;

  constructor(
    private readonly player: EpisodeScorer,
    private readonly budget: StepBudget,
    private readonly target = Infinity,
  ) {}

  async score(
    jobs: Dispatcher,
    run: RunState,
    entrants: Entrant<MemberState>[],
    step: number,
  ): Promise<(Score<MemberState> | Diverged)[]> {
    const isLast = this.budget.isLast(run, step);
    const all = entrants.map(
      (entrant): Rival => ({ ...entrant, training: this.trainingOf(entrant), scores: [], episodes: [] }),
    );
    const [members, elite] = run.elite ? [all.slice(0, -1), all[all.length - 1]] : [all];
    const lengths = entrants.map(({ carried }) => (carried as TrainingEpisodes | undefined)?.meanLength ?? 0);
    this.episodeLength =
      Math.max(run.history.length > 0 ? this.budget.episodeLength(run) : 0, ...lengths) ||
      this.budget.episodeLength(run);
    const rivals = members.filter((member) => isLast || !isClearlyWorse(member, members));
    const isStale = Boolean(run.elite?.isStale);
    const mustPlay = isStale || members.some(({ training }) => training.length === 0);
    const isEliteDue = isLast || isStale || isUnconfirmed(run) || run.history.length % ELITE_INTERVAL === 0;
    await this.race(jobs, run, elite && isEliteDue ? [...rivals, elite] : rivals, step, mustPlay);

    this.samples = Math.max(0, ...all.map(({ scores, divergence }) => (divergence ? 0 : scores.length)));
    const fitnesses = fitnessesOf(run, all, this.player.trainingScale, !isLast);
    if (run.elite && elite) {
      // An elite must not come to meet the target by a lucky race.
      const raced = Math.min(fitnesses[members.length], isLast || isStale ? Infinity : run.elite.fitness);
      fitnesses[members.length] = elite.scores.length > 0 ? raced : run.elite.fitness;
    }
    return all.map(({ state, episodes, divergence }, i) => {
      if (divergence) return divergence;
      const evalLength = episodes.length > 0 && { evalLength: mean(episodes.map(({ length }) => length)) };
      const metrics = { ...this.player.metricsOf(episodes), evalEpisodes: episodes.length, ...evalLength };
      return { outcome: 'done', state, fitness: fitnesses[i], metrics };
    });
  }

  /**
   * While each generation brings a better member, the elite changes without further episodes. An older elite is
   * replaced only by a member that does better on fresh episodes, or whose training returns are clearly higher.
   */
  async confirm(
    jobs: Dispatcher,
    run: RunState,
    best: Entrant<MemberState>,
    step: number,
    fitness: number,
  ): Promise<number> {
    if (this.budget.isLast(run, step)) return fitness;
    const meetsTarget = fitness >= this.target;
    if (!meetsTarget && (!run.elite || run.elite.isStale || (this.samples > 0 && isUnconfirmed(run)))) return fitness;
    if (!meetsTarget && this.samples === 0) return Math.min(fitness, boundOf(this.trainingOf(best), -1, 2));
    const { unit } = this.player;
    const fresh: Samples = { scores: [], episodes: [] };
    const spare = this.budget.left(run, step) - this.budget.reserve(run) - jobs.scoringSteps;
    const canAfford = (count: number): boolean => (fresh.episodes.length + count * unit) * this.episodeLength <= spare;
    const batch = Math.ceil(TARGET_TEST.batch / unit);
    for (let count = meetsTarget ? batch : Math.max(2, this.samples); canAfford(count); count = batch) {
      await this.player.sample(
        jobs,
        run,
        'confirm',
        [Object.assign(fresh, { slot: best.slot, state: best.state })],
        count,
        step,
      );
      const { scores, episodes, divergence } = fresh;
      if (divergence) return -Infinity;
      const isClear = episodes.length >= TARGET_TEST.least && mean(scores) - 2 * standardError(scores) >= this.target;
      if (mean(scores) < this.target || isClear || episodes.length >= TARGET_TEST.most) break;
    }
    return fresh.scores.length > 0 ? mean(fresh.scores) : run.elite ? -Infinity : fitness;
  }

  witnessOf(state: MemberState): Witness | undefined {
    return this.player.witnessOf(state);
  }

  recheck(jobs: Dispatcher, run: RunState, elite: Elite<MemberState>): Promise<Elite<MemberState> | undefined> {
    return this.player.recheck(jobs, run, elite);
  }

  private trainingOf({ carried }: Entrant<MemberState>): number[] {
    const { returns = [] } = (carried ?? {}) as Partial<TrainingEpisodes>;
    const { trainingScale } = this.player;
    return trainingScale ? returns.slice(Math.floor(returns.length / 2)).map((value) => trainingScale * value) : [];
  }

  /** Plays batches of common seeds, each with the rivals that may still be the best, while the allowance lasts. */
  private async race(
    jobs: Dispatcher,
    run: RunState,
    entrants: Rival[],
    step: number,
    mustPlay: boolean,
  ): Promise<void> {
    const { budget, player } = this;
    const isLast = budget.isLast(run, step);
    const allowance = budget.allowance(run, step);
    let rivals = entrants;
    for (let samples = 0; rivals.length > 0; ) {
      const left = allowance - jobs.scoringSteps;
      const affordable = Math.floor(left / (rivals.length * player.unit * this.episodeLength));
      const most = isLast ? affordable : Math.min(affordable, (player.unit > 1 ? 1 : MAX_SAMPLES) - samples);
      const count = Math.max(Math.ceil(most / 2), Number(samples === 0 && (mustPlay || isLast)));
      if (count <= 0) return;
      await player.sample(jobs, run, 'score', rivals, count, step);
      samples += count;
      const episodes = rivals.flatMap((rival) => rival.episodes);
      this.episodeLength = sum(episodes.map(({ length }) => length)) / episodes.length || this.episodeLength;
      rivals = rivals.filter(({ divergence }) => !divergence);
      if (rivals.length > 0) rivals = contenders(rivals);
      // The last race goes on until the budget is spent, which makes the elite's fitness more exact.
      const isUnspent = isLast && allowance - jobs.scoringSteps >= BUDGET_TOLERANCE * budget.settings.totalSteps;
      if (rivals.length === 1 && !isUnspent && (entrants.length > 1 || samples > 1)) return;
    }
  }
}
