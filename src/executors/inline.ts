import { cloneKeepingShared } from '../core/arrays.js';
import {
  attempt,
  CLOSE_GRACE_MS,
  type Executor,
  type JobRunner,
  type Link,
  STOP_GRACE_MS,
  settlesWithin,
} from './executor.js';

/** Runs jobs one after another on the calling thread. */
export class InlineExecutor<Job, Result> implements Executor<Job, Result> {
  readonly workers = 0;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(private readonly runner: JobRunner<Job, Result>) {}

  run(job: Job, link?: Link): Promise<Result> {
    const result = this.queue.then(() => attempt(link, (port) => this.runner.run(cloneKeepingShared(job), port)));
    this.queue = result.catch(() => undefined);
    return result;
  }

  async close(): Promise<void> {
    await settlesWithin(STOP_GRACE_MS, this.queue);
    await settlesWithin(CLOSE_GRACE_MS, this.runner.close());
  }
}
