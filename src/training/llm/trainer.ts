import type { Device } from '../../engine/index.js';
import type { Executor } from '../../executors/executor.js';
import type { Excerpt } from '../../llm/gyms/excerpts.js';
import type { LlmState } from '../../llm/learner.js';
import type { RecordedPlay } from '../../tracking/report/data.js';
import { Dispatcher } from '../dispatch.js';
import type { Scored, Trainer } from '../generation.js';
import type { Stage } from '../report/showcase.js';
import { memberStepsOf, type RunState } from '../run-state.js';
import type { Classroom } from './classroom.js';
import type { Graded, LlmJob, LlmJobResult } from './job.js';

interface Schedule {
  maxSteps: number;
  evoSteps: number;
  evaluationInterval: number;
}

/** Trains language-model members. The model's work is done by the jobs, and the gyms' by the classroom. */
export class LlmTrainer implements Trainer<LlmState>, Stage<LlmState> {
  private readonly jobs: Dispatcher<LlmJob, Graded>;
  private readonly excerpts = new WeakMap<LlmState, Excerpt[] | undefined>();

  /** There is no classroom where the executor has gyms of its own. */
  constructor(
    executor: Executor<LlmJob, LlmJobResult>,
    private readonly classroom: Classroom | undefined,
    private readonly schedule: Schedule,
    private readonly device: Device,
    private readonly withExcerpts: boolean,
  ) {
    this.jobs = new Dispatcher<LlmJob, Graded>(executor, classroom && ((job) => classroom.linkFor(job)));
  }

  /** Members are scored at every multiple of either interval, so a tournament always has fresh scores. */
  budget(before: number): number {
    const { maxSteps, evoSteps, evaluationInterval } = this.schedule;
    return Math.min(maxSteps - before, ...[evoSteps, evaluationInterval].map((every) => every - (before % every)));
  }

  evolvesAfter(steps: number): boolean {
    return steps % this.schedule.evoSteps === 0;
  }

  async train(run: RunState, members: LlmState[], budget: number): Promise<Scored<LlmState>[]> {
    // By the members' own count, so that another run on the same population goes on to new batches.
    const first = Math.max(...members.map(({ steps }) => steps));
    const { device, withExcerpts } = this;
    const results = await this.jobs.runAll(
      members.map((state, slot) => ({ slot, state, first, budget, device, withExcerpts })),
      memberStepsOf(run),
    );
    for (const result of results) if (result.outcome === 'done') this.excerpts.set(result.state, result.excerpts);
    return results;
  }

  /** Scoring has mostly left answers to show. A job makes them for a gym that scores without, and after a resume. */
  async perform(state: LlmState): Promise<RecordedPlay> {
    const known = this.excerpts.get(state);
    if (known) return { samples: known };
    const job = { slot: 0, state, first: 0, budget: 0, device: this.device, withExcerpts: true };
    const result = await this.jobs.run(job, state.steps);
    if (result.outcome === 'diverged') throw new Error(result.cause);
    return { samples: result.excerpts ?? [] };
  }

  close(): Promise<void> {
    const closeJobs = (): Promise<void> => this.jobs.executor.close();
    return this.classroom?.close(closeJobs) ?? closeJobs();
  }
}
