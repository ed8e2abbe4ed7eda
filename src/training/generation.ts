import type { AlgorithmSource } from '../agent/agent.js';
import type { MemberState } from '../agent/member.js';
import type { Experience } from '../buffers/sampler.js';
import { summarize } from '../buffers/store.js';
import { stream } from '../core/random.js';
import { show } from '../core/text.js';
import { warn } from '../core/warn.js';
import { bestOf, type MemberRecord, nextId } from '../evolution/strategy.js';
import type { Executor } from '../executors/executor.js';
import { deviation, type Episode, episodeSeeds, mean } from './evaluate.js';
import type { Job, JobResult } from './job.js';
import { nextPopulation, type Strategies } from './next-population.js';
import type { FitnessFunction } from './options.js';
import type { ReplaySettings } from './replay-job.js';
import { memberStepsOf, type RunState, TrainingError } from './run-state.js';

/** How the members of a run are trained and scored. */
export interface Plan {
  source: AlgorithmSource;
  executor: Executor<Job, JobResult>;
  strategies: Strategies | undefined;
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
  replay: ReplaySettings | undefined;
}

/** The run after one more generation, and what its members gathered, which is not yet in the shared buffer. */
export interface Outcome {
  run: RunState;
  experiences: Experience[];
}

/** In each round of its confirmation, a challenger plays this many times the usual episodes. */
const CONFIRMATION = 4;
/** Meeting the target ends the run, so it takes a second round, and more while the score is too close to call. */
const MAX_ROUNDS = 8;

type Work = Pick<Job, 'budget' | 'seeds' | 'replay'>;
type Finished = Exclude<JobResult, { outcome: 'failed' }>;

function recordOf(result: Finished, fitness: number): MemberRecord {
  const { id, parent, mutation, hp, networks } = result.state;
  const hidden = Object.entries(networks).map(([name, { architecture }]) => [
    name,
    architecture.hidden.map(({ width }) => width),
  ]);
  return {
    id,
    parent,
    mutation,
    fitness,
    hp: { ...hp },
    hidden: Object.fromEntries(hidden),
    parameters: Object.values(networks).reduce((total, { weights }) => total + weights.length, 0),
    metrics: result.outcome === 'done' ? result.metrics : {},
  };
}

/** Takes a run from one finished generation to the next. */
export class Generations {
  /** How long each member's last job took. It orders the jobs, and has no bearing on their results. */
  private durations = new Map<number | null, number>();

  constructor(private readonly plan: Plan) {}

  /** Selects and mutates, trains and scores, then lets the best challenge the elite. `run` is left as it is. */
  async next(run: RunState, clock: () => number): Promise<Outcome> {
    const { source, strategies, maxSteps, evoSteps, stride, episodes } = this.plan;
    const generation = run.history.length + 1;
    const before = memberStepsOf(run);
    const budget = Math.ceil(Math.min(evoSteps, maxSteps - before) / stride) * stride;
    const memberSteps = before + budget;

    const members = nextPopulation(source, run, strategies).map(({ state }) => ({
      ...state,
      random: stream(run.seed, 'train', state.id, state.steps).getState(),
    }));
    if (run.replay) summarize(run.replay);
    const replay = run.replay &&
      this.plan.replay && { ...this.plan.replay, store: run.replay, stepsBefore: before, maxSteps };
    const seeds = episodeSeeds(episodes, run.seed, 'score', generation);
    const results = await this.trainAll(members, { budget, seeds, replay }, before);
    const fitnesses: number[] = [];
    for (const [slot, result] of results.entries()) {
      fitnesses.push(result.outcome === 'done' ? await this.score(result.episodes, slot, memberSteps) : -Infinity);
    }
    const causes = results.flatMap((result, slot) =>
      result.outcome === 'diverged' ? [`member ${slot}: ${result.cause}`] : [],
    );
    if (causes.length === results.length) {
      const cause = new Error(`${causes[0]}. Try a lower lr, or check the scale of rewards and observations`);
      throw new TrainingError(`Every member diverged in generation ${generation}`, cause, { step: before });
    }
    for (const cause of causes) warn(`in generation ${generation}, ${cause}; a copy of the best member replaces it`);

    const best = bestOf(fitnesses);
    const elite = await this.challenge(run, results[best].state, best, fitnesses[best], memberSteps);
    const record = {
      generation,
      memberSteps,
      steps: memberSteps * members.length,
      seconds: clock(),
      members: results.map((result, slot) => recordOf(result, fitnesses[slot])),
      eliteId: elite.state.id,
      eliteFitness: elite.fitness,
    };
    const next = {
      ...run,
      population: results.map(({ state }) => state),
      elite,
      nextId: Math.max(run.nextId, nextId(members)),
      history: [...run.history, record],
    };
    return {
      run: next,
      experiences: results.flatMap((result) => (result.outcome === 'done' && result.experience) || []),
    };
  }

  private async trainAll(members: MemberState[], work: Work, step: number): Promise<Finished[]> {
    // The slowest go first, so that no worker is left alone with a long job at the end.
    const expected = members.map(({ id, parent }) => this.durations.get(id) ?? this.durations.get(parent) ?? 0);
    const order = [...members.keys()];
    if (this.plan.executor.workers > 1) order.sort((a, b) => expected[b] - expected[a]);
    const jobs: Promise<Finished>[] = [];
    for (const slot of order) jobs[slot] = this.submit(slot, members[slot], work, step);
    const results = await Promise.all(jobs);
    this.durations = new Map(
      results.map((result) => [result.state.id, result.outcome === 'done' ? result.seconds : 0]),
    );
    return results;
  }

  private async submit(slot: number, state: MemberState, work: Work, step: number): Promise<Finished> {
    const { executor, evalSteps, withInfo } = this.plan;
    const result = await executor
      .run({ slot, state, ...work, evalSteps, withInfo })
      .catch((error: unknown): JobResult => ({ outcome: 'failed', error, steps: 0, doing: 'training' }));
    if (result.outcome !== 'failed') return result;
    const site = { member: slot, step: step + result.steps };
    throw new TrainingError(
      `Member ${slot} (id ${state.id}) failed in ${result.doing} at step ${site.step}`,
      result.error,
      site,
    );
  }

  private async score(episodes: Episode[], member: number, step: number): Promise<number> {
    try {
      const fitness = await this.plan.fitness(episodes);
      if (Number.isFinite(fitness)) return fitness;
      throw new TypeError(`it must return a finite number, got ${show(fitness)}`);
    } catch (cause) {
      throw new TrainingError(`fitness() failed for member ${member} at step ${step}`, cause, { member, step });
    }
  }

  /** The elite after this generation. The best of several noisy scores flatters, so only fresh episodes count. */
  private async challenge(
    run: RunState,
    state: MemberState,
    slot: number,
    fitness: number,
    step: number,
  ): Promise<NonNullable<RunState['elite']>> {
    const { episodes, evalEnvs, executor, target = Infinity } = this.plan;
    if (run.elite && fitness <= run.elite.fitness) return run.elite;

    const scores: number[] = [];
    const playMore = async (round: number): Promise<number> => {
      const played: Episode[] = [];
      const seeds = episodeSeeds(episodes * CONFIRMATION, run.seed, 'confirm', run.history.length, round);
      const share = Math.ceil(seeds.length / evalEnvs / Math.max(1, executor.workers)) * evalEnvs;
      const jobs = Array.from({ length: Math.ceil(seeds.length / share) }, (_, i) =>
        this.submit(
          slot,
          state,
          { budget: 0, seeds: seeds.slice(i * share, (i + 1) * share), replay: undefined },
          step,
        ),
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
    return run.elite && confirmed <= run.elite.fitness ? run.elite : { state, fitness: confirmed };
  }
}
