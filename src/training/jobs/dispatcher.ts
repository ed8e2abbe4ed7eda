import { messageOf } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import type { Executor, Link } from '../../executors/executor.js';
import { TrainingError } from '../loop/result.js';
import type { Control } from './control.js';
import type { Failed, Finished, Job, JobResult } from './job.js';

const ATTEMPTS = 3;

/** What the calling thread does for the jobs of a run. */
export interface JobHooks {
  /** Serves a job's calls while it runs. */
  linkFor?(job: Job): Link;
  onLog?(job: Job, log: unknown): void;
}

/** Hands members' jobs to an executor, tracks their progress, and turns a failure into a `TrainingError`. */
export class Dispatcher {
  /** How long each member's last training job took, by id. This orders the jobs, and has no bearing on their results. */
  private durations = new Map<number | null, number>();
  private stepsBefore = 0;
  private stopped = false;

  constructor(
    private readonly executor: Executor<Job, JobResult>,
    private readonly control: Control,
    private readonly hooks: JobHooks = {},
  ) {}

  get workers(): number {
    return this.executor.workers;
  }

  /** The run's steps so far, summed over the members. */
  get steps(): number {
    return this.stepsBefore + this.control.steps;
  }

  /** Runs the training jobs that start after `step` steps per member, which are `steps` in all. */
  async runRound<Output>(jobs: readonly Job[], step: number, steps: number): Promise<Finished<Output>[]> {
    this.control.clear();
    this.stepsBefore = steps;
    // The slowest go first, so that no worker is left alone with a long job at the end.
    const expected = jobs.map(({ state }) => this.durations.get(state.id) ?? this.durations.get(state.parent) ?? 0);
    const order = [...jobs.keys()];
    if (this.workers > 1) order.sort((a, b) => expected[b] - expected[a]);
    const running: Promise<Finished<Output>>[] = [];
    for (const i of order) running[i] = this.run(jobs[i], step);
    const results = await Promise.all(running);
    this.durations = new Map(results.map((result, i) => [jobs[i].state.id, 'seconds' in result ? result.seconds : 0]));
    return results;
  }

  /** Runs one job. `step` is the member's step at its start, for the message of a failure. */
  async run<Output>(job: Job, step: number, attempt = 1): Promise<Finished<Output>> {
    // An interrupted generation may get as far as its next phase while the executor closes.
    if (this.stopped) throw new Error('the run was stopped');
    const result: JobResult = await this.executor
      .run(job, this.hooks.linkFor?.(job))
      .catch((error: unknown): Failed => ({ outcome: 'failed', error, steps: 0, phase: job.phase }));
    if (result.log !== undefined) this.hooks.onLog?.(job, result.log);
    if (result.outcome !== 'failed') return result as Finished<Output>;
    if (result.died && attempt < ATTEMPTS) {
      warn(`an environment died (${messageOf(result.error).split('\n')[0]}); running its job again`);
      return this.run(job, step, attempt + 1);
    }
    const site = { member: job.slot, step: step + result.steps };
    throw new TrainingError(
      `Member ${job.slot} (id ${job.state.id}) failed in ${result.phase} at step ${site.step}${result.died ? `, ${ATTEMPTS} times` : ''}`,
      result.error,
      site,
    );
  }

  /** Tells the jobs that are still running to stop, and refuses any more. */
  stop(): void {
    this.stopped = true;
    this.control.stop();
  }
}
