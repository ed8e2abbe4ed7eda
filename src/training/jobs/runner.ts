import { deepEqual } from '../../core/equal.js';
import { messageOf } from '../../core/text.js';
import { warnOnce } from '../../core/warn.js';
import type { JobRunner } from '../../executors/executor.js';
import type { Control } from './control.js';
import { type Advance, type Failed, type Job, type JobResult, MemberFailure, type WorkerContext } from './job.js';

/** Runs one thread's jobs. It opens its context for the first job, and again after the environment changed or died. */
export class MemberRunner implements JobRunner<Job, JobResult> {
  private opening: Promise<WorkerContext> | undefined;
  private envOptions: unknown;

  constructor(
    private readonly open: (envOptions: unknown) => Promise<WorkerContext>,
    private readonly control: Control,
  ) {}

  async run(job: Job, port?: MessagePort): Promise<JobResult> {
    const { control } = this;
    let context: WorkerContext | undefined;
    let phase: Failed['phase'] = 'setting up';
    let steps = 0;
    const advance: Advance = (more) => {
      steps += more;
      control.report(job.slot, steps);
      return control.yieldOrStop();
    };
    control.setRunning(job.slot, true);
    try {
      await control.yieldOrStop();
      context = await this.contextFor(job);
      phase = job.phase;
      const started = performance.now();
      const output = await (phase === 'training' ? context.train(job, advance, port) : context.evaluate(job, port));
      return { outcome: 'done', ...output, seconds: (performance.now() - started) / 1000, log: context.takeLog?.(job) };
    } catch (thrown) {
      const { member, cause: error } = thrown instanceof MemberFailure ? thrown : { member: undefined, cause: thrown };
      const log = context?.takeLog?.(job);
      const name = error instanceof Error && error.name;
      if (name === 'DivergenceError') return { outcome: 'diverged', state: job.state, cause: messageOf(error), log };
      const died = name === 'EnvironmentDied';
      if (died) await this.dropContext().catch(() => undefined);
      return { outcome: 'failed', error, steps: member?.steps ?? steps, member, phase, died, log };
    } finally {
      control.setRunning(job.slot, false);
    }
  }

  close(): Promise<void> {
    return this.dropContext().catch((error: unknown) => warnOnce(`closing an environment failed: ${messageOf(error)}`));
  }

  private async contextFor({ envOptions }: Job): Promise<WorkerContext> {
    if (this.opening && !deepEqual(envOptions, this.envOptions)) await this.close();
    this.envOptions = envOptions;
    this.opening ??= this.open(envOptions);
    return this.opening;
  }

  private async dropContext(): Promise<void> {
    const { opening } = this;
    this.opening = undefined;
    await (await opening?.catch(() => undefined))?.close();
  }
}
