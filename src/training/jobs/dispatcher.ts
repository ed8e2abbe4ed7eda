import type { BaseState } from '../../agent/member/member.js';
import { messageOf } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import type { Executor, Link } from '../../executors/executor.js';
import { TrainingError } from '../loop/result.js';
import type { Control } from './control.js';
import type { Failed, Finished, Job, JobResult, Trained } from './job.js';
import { StallWatch } from './stalls.js';

/** How often a job is run in all, if its environment or a job of its group keeps dying. */
export const ATTEMPTS = 3;

type Task = Pick<Job, 'budget' | 'device'>;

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
  /** The steps of the scoring episodes that have been played in the generation under way. */
  scoringSteps = 0;
  /** What every job of the generation under way carries. */
  common: Pick<Job, 'envOptions' | 'progress'> = {};
  private stepsBefore = 0;
  private onTrained: ((slot: number, result: Trained) => void) | undefined;
  private stopped = false;
  readonly stalls: StallWatch;

  constructor(
    private readonly executor: Executor<Job, JobResult>,
    private readonly control: Control,
    private readonly hooks: JobHooks = {},
  ) {
    this.stalls = new StallWatch(control);
  }

  get workers(): number {
    return this.executor.workers;
  }

  /** The run's steps so far, summed over the members. */
  get steps(): number {
    return this.stepsBefore + this.control.steps;
  }

  /** `steps` are those of the finished generations, summed over the members. `trainEach` calls `onTrained` as each job ends. */
  startGeneration(steps: number, onTrained: Dispatcher['onTrained']): void {
    this.onTrained = onTrained;
    this.control.clear();
    this.stepsBefore = steps;
    this.scoringSteps = 0;
  }

  /** Trains each member in a job of its own, which holds `task` too. `step` is where the members start. */
  async trainEach(
    states: readonly BaseState[],
    step: number,
    task: Task | ((slot: number) => Task),
  ): Promise<Finished<Trained>[]> {
    const jobs = states.map(
      (state, slot): Job => ({ phase: 'training', slot, state, ...(typeof task === 'function' ? task(slot) : task) }),
    );
    // The slowest go first, so that no worker is left alone with a long job at the end.
    const expected = jobs.map(({ state }) => this.durations.get(state.id) ?? this.durations.get(state.parent) ?? 0);
    const order = [...jobs.keys()];
    if (this.workers > 1) order.sort((a, b) => expected[b] - expected[a]);
    const running: Promise<Finished<Trained>>[] = [];
    for (const i of order) {
      running[i] = this.run<Trained>(jobs[i], step).then((result) => {
        if (result.outcome === 'done') this.onTrained?.(i, result);
        return result;
      });
    }
    const results = await Promise.all(running);
    this.durations = new Map(results.map((result, i) => [jobs[i].state.id, 'seconds' in result ? result.seconds : 0]));
    return results;
  }

  /** Runs one job. `step` is the member's step at its start, for the message of a failure. */
  async run<Output>(job: Job, step: number, link = this.hooks.linkFor?.(job), attempt = 1): Promise<Finished<Output>> {
    // An interrupted generation may get as far as its next phase while the executor closes.
    if (this.stopped) throw new Error('the run was stopped');
    const result: JobResult = await this.executor
      .run({ ...job, ...this.common }, link)
      .catch((error: unknown): Failed => ({ outcome: 'failed', error, steps: 0, phase: job.phase }));
    if (result.log !== undefined) this.hooks.onLog?.(job, result.log);
    if (result.outcome !== 'failed') return result as Finished<Output>;
    if (result.died && attempt < ATTEMPTS) {
      warn(`an environment died (${messageOf(result.error).split('\n')[0]}); running its job again`);
      return this.run(job, step, link, attempt + 1);
    }
    const { slot, id } = result.member ?? { slot: job.slot, id: job.state.id };
    const site = { member: slot, step: step + result.steps };
    throw new TrainingError(
      `Member ${slot} (id ${id}) failed in ${result.phase} at step ${site.step}${result.died ? `, ${ATTEMPTS} times` : ''}`,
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
