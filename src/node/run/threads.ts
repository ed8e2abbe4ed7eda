import type { MessagePort } from 'node:worker_threads';
import { Piscina } from 'piscina';
import { messageOf } from '../../core/text.js';
import { warn, warnOnce } from '../../core/warn.js';
import {
  attempt,
  CLOSE_GRACE_MS,
  type Executor,
  type Link,
  STOP_GRACE_MS,
  settlesWithin,
} from '../../executors/executor.js';
import type { Job, JobResult } from '../../training/jobs/job.js';
import type { Reply, WorkerSetup } from './worker.js';

const ATTEMPTS = 3;
/** Ending a thread inside a call to WebGPU aborts the whole process, so such a job gets longer to stop by itself. */
const GPU_GRACE_MS = 60_000;

/** Runs jobs on a pool of worker threads. A job whose worker dies is run again. */
export class ThreadExecutor implements Executor<Job, JobResult> {
  private readonly pool: Piscina;
  private readonly running = new Set<Promise<unknown>>();
  private closed = false;
  private grace = STOP_GRACE_MS;

  /** The workers' warnings go to `report`, if that is given. */
  constructor(
    readonly workers: number,
    setup: WorkerSetup,
    private readonly report?: (warning: string) => void,
  ) {
    this.pool = new Piscina({
      filename: new URL('./worker.js', import.meta.url).href,
      minThreads: workers,
      maxThreads: workers,
      workerData: { finchWorker: setup },
      // Flags such as --input-type would break a worker, and it registers its own TypeScript loader when it needs one.
      execArgv: process.execArgv.filter((flag) => flag === '--enable-source-maps'),
      // An idle worker must keep serving its environments' timers and sockets.
      atomics: 'disabled',
      recordTiming: false,
      // Dead plans and members are otherwise collected late, as if each thread had the machine's memory to itself.
      resourceLimits: { maxYoungGenerationSizeMb: 16 },
    });
    this.pool.on('error', (error) =>
      (report ?? warnOnce)(`an idle worker failed and was replaced: ${messageOf(error)}`),
    );
  }

  async run(job: Job, link?: Link): Promise<JobResult> {
    if (job.device !== 'cpu') this.grace = GPU_GRACE_MS;
    for (let attempts = 1; ; attempts++) {
      const running: Promise<Reply<JobResult>> = attempt(link, (port) =>
        this.pool.run({ job, port }, { transferList: port ? [port as unknown as MessagePort] : [] }),
      );
      this.running.add(running);
      try {
        const { result, warnings } = await running;
        warnings.forEach(this.report ?? warnOnce);
        return result;
      } catch (cause) {
        if (this.closed) throw cause;
        if (attempts === ATTEMPTS) throw new Error(`its worker died ${ATTEMPTS} times: ${messageOf(cause)}`, { cause });
        (this.report ?? warn)(`a worker died (${messageOf(cause)}); running its job again`);
      } finally {
        this.running.delete(running);
      }
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    await settlesWithin(this.grace, Promise.allSettled(this.running));
    // Tasks given at once go to different idle workers, so each of those gets to close its environments.
    const idle = Math.max(0, this.workers - this.running.size);
    const closing = Array.from({ length: idle }, async () => {
      const reply: Reply<void> = await this.pool.run(undefined, { name: 'close' });
      reply.warnings.forEach(warnOnce);
    });
    await settlesWithin(CLOSE_GRACE_MS, Promise.allSettled(closing));
    await this.pool.destroy();
  }
}
