import type { Device } from '../../engine/index.js';
import type { Excerpt } from '../../llm/gyms/excerpts.js';
import type { LlmState } from '../../llm/learner.js';
import { withoutMoments } from '../../nn/adam.js';
import type { Dispatcher } from '../jobs/dispatcher.js';
import type { Diverged, Finished } from '../jobs/job.js';
import type { Entrant, Score, Scorer } from '../loop/contracts.js';
import { type Elite, memberStepsOf, type RunState } from '../loop/run-state.js';
import type { Evaluated } from './gym-server.js';
import type { LlmJob } from './worker-context.js';

/** Two scores of one member that differ by less than this share are the same but for rounding, as between devices. */
const ROUNDING = 1e-3;

/** Scores language-model members on their gyms' held-out rows. */
export class HeldOutScorer implements Scorer<LlmState> {
  private readonly excerpts = new WeakMap<LlmState, Excerpt[] | undefined>();

  /** `keepsExcerpts` keeps a few of each member's answers, for a report. */
  constructor(
    private readonly device: Device,
    private readonly keepsExcerpts: boolean,
  ) {}

  score(
    jobs: Dispatcher,
    _run: RunState,
    entrants: Entrant<LlmState>[],
    step: number,
  ): Promise<(Score<LlmState> | Diverged)[]> {
    const scores = entrants.map(async (entrant) => {
      const result = await this.evaluate(jobs, entrant, step, this.keepsExcerpts ? 'withScore' : undefined);
      if (result.outcome === 'diverged') return result;
      this.excerpts.set(entrant.state, result.excerpts);
      return { ...result, state: entrant.state };
    });
    return Promise.all(scores);
  }

  /** Scoring has no noise, so a score that differs comes from another reward or another template. */
  async recheck(
    jobs: Dispatcher,
    run: RunState,
    { state, fitness: before }: Elite<LlmState>,
  ): Promise<Elite<LlmState> | undefined> {
    const result = await this.evaluate(jobs, { slot: 0, state }, memberStepsOf(run), undefined);
    const fitness = result.outcome === 'done' ? result.fitness : -Infinity;
    return Math.abs(fitness - before) <= ROUNDING * Math.abs(before) ? undefined : { state, fitness };
  }

  /** A few of a member's answers. It takes a job where scoring generated none, and after a resume. */
  async sampleAnswers(jobs: Dispatcher, state: LlmState): Promise<Excerpt[]> {
    const known = this.excerpts.get(state);
    if (known) return known;
    const result = await this.evaluate(jobs, { slot: 0, state }, state.steps, 'withoutScore');
    if (result.outcome === 'diverged') throw new Error(result.cause);
    return result.excerpts ?? [];
  }

  private evaluate(
    jobs: Dispatcher,
    { slot, state, carried }: Entrant<LlmState>,
    step: number,
    excerpts: LlmJob['excerpts'],
  ): Promise<Finished<Evaluated>> {
    const policy = { ...state, adapter: withoutMoments(state.adapter) };
    const job: LlmJob = { phase: 'evaluation', slot, state: policy, budget: 0, device: this.device, carried, excerpts };
    return jobs.run(job, step);
  }
}
