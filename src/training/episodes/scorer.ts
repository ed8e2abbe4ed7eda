import {
  agentMeansOf,
  type Episode,
  episodeSeeds,
  type FitnessFunction,
  infoMeansOf,
} from '../../agent/collecting/episodes.js';
import type { MemberState } from '../../agent/member/state.js';
import { loadFunction, resolveRef } from '../../core/modules.js';
import { mean, standardError, sum } from '../../core/statistics.js';
import { show } from '../../core/text.js';
import { warnOnce } from '../../core/warn.js';
import { EVAL_INFO } from '../../env/measures.js';
import type { VectorEnv } from '../../env/vector-env.js';
import { AGENT_FITNESS } from '../../evolution/strategy.js';
import type { Dispatcher } from '../jobs/dispatcher.js';
import type { Diverged, Finished } from '../jobs/job.js';
import type { Entrant, Score, Scorer } from '../loop/contracts.js';
import { TrainingError } from '../loop/result.js';
import { type Elite, memberStepsOf, type RunState, type Witness } from '../loop/run-state.js';
import type { RunSpec } from '../spec/spec.js';
import { type EpisodeJob, frozenPolicy, type Played } from './worker-context.js';

/** Unless `evalLoop` says otherwise, a fitness rests on at least this many episodes. */
const MIN_EPISODES = 8;
/** In each round of its confirmation, a member that may be the new elite plays this many times the usual episodes. */
const CONFIRMATION = 4;
/** Meeting the target ends the run, so it takes a second round, and more while the score is too close to call. */
const MAX_ROUNDS = 8;

function isZeroSum(episodes: readonly Episode[]): boolean {
  return (
    episodes.some(({ agentReturns = {} }) => Object.values(agentReturns).some(Boolean)) &&
    episodes.every((episode) => episode.return === 0)
  );
}

/** A member's scores so far, and the episodes that they came from. */
export interface Samples {
  scores: number[];
  episodes: Episode[];
  divergence?: Diverged;
}

export function episodesPerFitness({ evalLoop }: RunSpec, { numEnvs }: Pick<VectorEnv, 'numEnvs'>): number {
  return (evalLoop ?? Math.ceil(MIN_EPISODES / numEnvs)) * numEnvs;
}

/** Scores members by whole episodes, on seeds that they all share. */
export class EpisodeScorer implements Scorer<MemberState> {
  /** How many episodes make a fitness. */
  readonly episodes: number;
  /** How many episodes make one of the scores that `sample` gives: one, unless the user fixed the size of a scoring. */
  readonly unit: number;
  /** What a training return is multiplied by to compare with a fitness. Zero where the two measure different things. */
  readonly trainingScale: number;

  private readonly prefetched = new WeakMap<MemberState, Promise<Finished<Played>>>();
  /** By a member's networks, which stay the same object when scoring moves its random stream on. */
  private readonly witnesses = new WeakMap<MemberState['networks'], Witness>();

  private constructor(
    private readonly spec: RunSpec,
    private readonly numEnvs: number,
    private readonly fitness: FitnessFunction,
    agents: number,
  ) {
    this.episodes = episodesPerFitness(spec, { numEnvs });
    this.unit = spec.fitness || spec.evalLoop ? this.episodes : 1;
    this.trainingScale = this.unit > 1 || spec.fitness || spec.evalEnv || spec.evalSteps ? 0 : 1 / agents;
  }

  static async open(spec: RunSpec, { numEnvs, possibleAgents }: VectorEnv): Promise<EpisodeScorer> {
    const agents = (spec.sumScores === false && possibleAgents?.length) || 1;
    const { owner, fitness = (episodes: Episode[]) => mean(episodes.map((episode) => episode.return)) / agents } = spec;
    const loaded =
      typeof fitness === 'function'
        ? fitness
        : await loadFunction<FitnessFunction>(resolveRef(`${owner}: fitness`, fitness));
    return new EpisodeScorer(spec, numEnvs, loaded, agents);
  }

  prefetch(jobs: Dispatcher, run: RunState, entrant: Entrant<MemberState>, step: number): void {
    const playing = this.playUsual(jobs, run, entrant, step);
    // A failure is reported by `score`, if the generation gets that far.
    playing.catch(() => undefined);
    this.prefetched.set(entrant.state, playing);
  }

  async score(
    jobs: Dispatcher,
    run: RunState,
    entrants: Entrant<MemberState>[],
    step: number,
  ): Promise<(Score<MemberState> | Diverged)[]> {
    const results = await Promise.all(
      entrants.map((entrant) => this.prefetched.get(entrant.state) ?? this.playUsual(jobs, run, entrant, step)),
    );
    const scores: (Score<MemberState> | Diverged)[] = [];
    for (const [i, result] of results.entries()) {
      const { slot, state } = entrants[i];
      if (result.outcome === 'diverged') scores.push(result);
      else {
        const { episodes, random } = result;
        const metrics = this.metricsOf(episodes);
        const fitness = await this.fitnessOf(episodes, slot, step);
        this.witnesses.set(state.networks, { seeds: this.usualSeeds(run), random: state.random, scores: [fitness] });
        scores.push({ outcome: 'done', state: { ...state, random }, fitness, metrics });
      }
    }
    const played = results.flatMap((result) => (result.outcome === 'done' ? result.episodes : []));
    if (!this.spec.fitness && run.population.length > 1 && isZeroSum(played))
      warnOnce(
        "the agents' returns sum to 0 for every member, so selection has nothing to go on. Give a fitness function",
      );
    return scores;
  }

  /** The best of several noisy scores is biased upwards, so only fresh episodes count for the elite. */
  async confirm(jobs: Dispatcher, run: RunState, entrant: Entrant<MemberState>, step: number): Promise<number> {
    const { episodes, numEnvs } = this;
    const { target = Infinity } = this.spec;
    const scores: number[] = [];
    const playMore = async (round: number): Promise<number> => {
      const played: Episode[] = [];
      const seeds = episodeSeeds(episodes * CONFIRMATION, run.seed, 'confirm', run.history.length, round);
      const perJob = Math.ceil(seeds.length / numEnvs / Math.max(1, jobs.workers)) * numEnvs;
      const running = Array.from({ length: Math.ceil(seeds.length / perJob) }, (_, i) =>
        this.play(jobs, entrant, seeds.slice(i * perJob, (i + 1) * perJob), step),
      );
      for (const result of await Promise.all(running)) {
        if (result.outcome === 'diverged') return -Infinity;
        for (const episode of result.episodes) played.push(episode);
      }
      // The fitness function gets groups of the usual size, since a user's may be a count or a worst case.
      while (played.length > 0) scores.push(await this.fitnessOf(played.splice(0, episodes), entrant.slot, step));
      return mean(scores);
    };
    let confirmed = await playMore(0);
    for (let round = 1; confirmed >= target && round < MAX_ROUNDS; round++) {
      confirmed = await playMore(round);
      if (confirmed - 2 * standardError(scores) >= target) break;
    }
    return confirmed;
  }

  /** Adds `count` scores to each entrant, from the next of a series of seeds that is the same for all of them. */
  async sample(
    jobs: Dispatcher,
    run: RunState,
    series: string,
    entrants: (Entrant<MemberState> & Samples)[],
    count: number,
    step: number,
  ): Promise<void> {
    const played = entrants[0].episodes.length;
    const seeds = episodeSeeds(played + count * this.unit, run.seed, series, run.history.length + 1).slice(played);
    const results = await Promise.all(entrants.map((entrant) => this.play(jobs, entrant, seeds, step)));
    for (const [i, result] of results.entries()) {
      const entrant = entrants[i];
      if (result.outcome === 'diverged') entrant.divergence = result;
      else entrant.episodes = entrant.episodes.concat(result.episodes);
      for (let at = played; at < entrant.episodes.length; at += this.unit)
        entrant.scores.push(await this.fitnessOf(entrant.episodes.slice(at, at + this.unit), entrant.slot, step));
      const { networks, random } = entrant.state;
      const scores = entrant.scores.slice(0, Math.ceil(MIN_EPISODES / this.unit));
      if (played === 0 && scores.length > 0)
        this.witnesses.set(networks, { seeds: seeds.slice(0, scores.length * this.unit), random, scores });
    }
  }

  witnessOf({ networks }: MemberState): Witness | undefined {
    return this.witnesses.get(networks);
  }

  /** Plays the elite's witnessed episodes again. They depend on nothing but the task, so any difference is the task's. */
  async recheck(jobs: Dispatcher, run: RunState, elite: Elite<MemberState>): Promise<Elite<MemberState> | undefined> {
    const { state, witness } = elite;
    if (!witness) return undefined;
    const step = memberStepsOf(run);
    const result = await this.play(jobs, { slot: 0, state: { ...state, random: witness.random } }, witness.seeds, step);
    if (result.outcome === 'diverged') return { state, fitness: -Infinity };
    const size = witness.seeds.length / witness.scores.length;
    const scores: number[] = [];
    while (result.episodes.length > 0) scores.push(await this.fitnessOf(result.episodes.splice(0, size), 0, step));
    if (scores.every((score, i) => score === witness.scores[i])) return undefined;
    return { state, fitness: await this.confirm(jobs, run, { slot: 0, state }, step), witness: { ...witness, scores } };
  }

  /** The user's measures, and with `sumScores: false` each agent's own mean return. */
  metricsOf(episodes: readonly Episode[]): Record<string, number> {
    const byAgent = this.spec.sumScores === false ? Object.entries(agentMeansOf(episodes)) : [];
    const own = Object.fromEntries(byAgent.map(([id, score]) => [AGENT_FITNESS + id, score]));
    return { ...own, ...infoMeansOf(episodes, EVAL_INFO) };
  }

  private playUsual(
    jobs: Dispatcher,
    run: RunState,
    entrant: Entrant<MemberState>,
    step: number,
  ): Promise<Finished<Played>> {
    return this.play(jobs, entrant, this.usualSeeds(run), step);
  }

  private usualSeeds(run: RunState): number[] {
    return episodeSeeds(this.episodes, run.seed, 'score', run.history.length + 1);
  }

  private async play(
    jobs: Dispatcher,
    { slot, state }: Entrant<MemberState>,
    seeds: number[],
    step: number,
  ): Promise<Finished<Played>> {
    const evaluation = { seeds, maxSteps: this.spec.evalSteps, withInfo: this.spec.fitness !== undefined };
    const job: EpisodeJob = {
      phase: 'evaluation',
      slot,
      state: frozenPolicy(state),
      budget: 0,
      device: 'cpu',
      evaluation,
    };
    const result = await jobs.run<Played>(job, step);
    if (result.outcome === 'done') jobs.scoringSteps += sum(result.episodes.map(({ length }) => length));
    return result;
  }

  private async fitnessOf(episodes: Episode[], member: number, step: number): Promise<number> {
    try {
      const fitness = await this.fitness(episodes);
      if (Number.isFinite(fitness)) return fitness;
      throw new TypeError(`it must return a finite number, got ${show(fitness)}`);
    } catch (cause) {
      throw new TrainingError(`fitness() failed for member ${member} at step ${step}`, cause, { member, step });
    }
  }
}
