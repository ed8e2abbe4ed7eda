import type { MemberState } from '../agent/member/state.js';
import { summarize } from '../buffers/store.js';
import { deviation, mean } from '../core/statistics.js';
import { show } from '../core/text.js';
import { warnOnce } from '../core/warn.js';
import type { Device } from '../engine/index.js';
import { AGENT_FITNESS } from '../evolution/strategy.js';
import type { Executor } from '../executors/executor.js';
import { Dispatcher } from './dispatch.js';
import { agentMeansOf, type Episode, episodeSeeds } from './evaluate.js';
import type { Scored, Trainer } from './generation.js';
import type { Job, JobResult, Played } from './job.js';
import type { FitnessFunction } from './options.js';
import type { ReplaySettings } from './replay-job.js';
import { memberStepsOf, type RunState, TrainingError } from './run-state.js';

export interface EpisodeSettings {
  device: Device;
  maxSteps: number;
  evoSteps: number;
  /** Budgets are rounded up to a multiple of this: the steps of one vectorised step. */
  stride: number;
  target: number | undefined;
  /** How many evaluation episodes make a fitness, and how many of them are played side by side. */
  episodes: number;
  evalEnvs: number;
  evalSteps: number | undefined;
  fitness: FitnessFunction;
  withInfo: boolean;
  /** Whether to report each agent's own score. */
  byAgent: boolean;
  replay: ReplaySettings | undefined;
}

/** In each round of its confirmation, a challenger plays this many times the usual episodes. */
const CONFIRMATION = 4;
/** Meeting the target ends the run, so it takes a second round, and more while the score is too close to call. */
const MAX_ROUNDS = 8;

function isZeroSum(episodes: readonly Episode[]): boolean {
  return (
    episodes.some(({ agentReturns = {} }) => Object.values(agentReturns).some(Boolean)) &&
    episodes.every((episode) => episode.return === 0)
  );
}

/** Trains members that act in an environment, and scores them by whole episodes. */
export class EpisodeTrainer implements Trainer<MemberState> {
  private readonly jobs: Dispatcher<Job, Played>;

  constructor(
    executor: Executor<Job, JobResult>,
    private readonly settings: EpisodeSettings,
  ) {
    this.jobs = new Dispatcher<Job, Played>(executor);
  }

  budget(before: number): number {
    const { evoSteps, maxSteps, stride } = this.settings;
    return Math.ceil(Math.min(evoSteps, maxSteps - before) / stride) * stride;
  }

  async train(run: RunState, members: MemberState[], budget: number): Promise<Scored<MemberState>[]> {
    const { maxSteps, episodes, evalSteps, withInfo, device } = this.settings;
    const before = memberStepsOf(run);
    if (run.replay) summarize(run.replay);
    const replay = run.replay &&
      this.settings.replay && { ...this.settings.replay, store: run.replay, stepsBefore: before, maxSteps };
    const seeds = episodeSeeds(episodes, run.seed, 'score', run.history.length + 1);
    const jobs = members.map((state, slot) => ({ slot, state, budget, device, seeds, replay, evalSteps, withInfo }));
    const scored: Scored<MemberState>[] = [];
    const results = await this.jobs.runAll(jobs, before);
    for (const [slot, result] of results.entries()) {
      if (result.outcome === 'diverged') scored.push(result);
      else {
        const own = this.settings.byAgent ? Object.entries(agentMeansOf(result.episodes)) : [];
        const metrics = {
          ...result.metrics,
          ...Object.fromEntries(own.map(([id, score]) => [AGENT_FITNESS + id, score])),
        };
        scored.push({ ...result, metrics, fitness: await this.score(result.episodes, slot, before + budget) });
      }
    }
    if (
      !withInfo &&
      isZeroSum(results.flatMap((result) => (result.outcome === 'done' ? result.episodes : []))) &&
      members.length > 1
    )
      warnOnce(
        "the agents' returns sum to 0 for every member, so selection has nothing to go on. Give a fitness function",
      );
    return scored;
  }

  /** The best of several noisy scores flatters, so only fresh episodes count. */
  async confirm(run: RunState, state: MemberState, slot: number, step: number): Promise<number> {
    const { episodes, evalEnvs, evalSteps, withInfo, target = Infinity } = this.settings;
    const job = { slot, state, budget: 0, replay: undefined, evalSteps, withInfo };
    const scores: number[] = [];
    const playMore = async (round: number): Promise<number> => {
      const played: Episode[] = [];
      const seeds = episodeSeeds(episodes * CONFIRMATION, run.seed, 'confirm', run.history.length, round);
      const share = Math.ceil(seeds.length / evalEnvs / Math.max(1, this.jobs.executor.workers)) * evalEnvs;
      const jobs = Array.from({ length: Math.ceil(seeds.length / share) }, (_, i) =>
        this.jobs.run({ ...job, seeds: seeds.slice(i * share, (i + 1) * share) }, step),
      );
      for (const result of await Promise.all(jobs)) {
        if (result.outcome === 'diverged') return -Infinity;
        for (const episode of result.episodes) played.push(episode);
      }
      // In groups of the usual size, since a user's fitness may be a count or a worst case.
      while (played.length > 0) scores.push(await this.score(played.splice(0, episodes), slot, step));
      return mean(scores);
    };
    let confirmed = await playMore(0);
    for (let round = 1; confirmed >= target && round < MAX_ROUNDS; round++) {
      confirmed = await playMore(round);
      const standardError = deviation(scores) / Math.sqrt(scores.length - 1);
      if (confirmed - 2 * standardError >= target) break;
    }
    return confirmed;
  }

  private async score(episodes: Episode[], member: number, step: number): Promise<number> {
    try {
      const fitness = await this.settings.fitness(episodes);
      if (Number.isFinite(fitness)) return fitness;
      throw new TypeError(`it must return a finite number, got ${show(fitness)}`);
    } catch (cause) {
      throw new TrainingError(`fitness() failed for member ${member} at step ${step}`, cause, { member, step });
    }
  }
}
