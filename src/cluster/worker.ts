import { randomUUID } from 'node:crypto';
import type { Job, Worker } from 'bullmq';
import { CLOSE_GRACE_MS, settlesWithin } from '../executors/executor.js';
import type { Address } from './address.js';
import { DataLostError } from './blob-store.js';
import { connect, isFailover, loadLibraries } from './connection.js';
import { type JobRef, jobRefSchema, keysOf, PREFIX, queueName, TICK_MS, type WorkerMessage } from './protocol.js';
import { registerWorker, unregisterWorker } from './worker-registry.js';
import { type OpenRunPool, type WorkerConnections, WorkerRun } from './worker-run.js';

interface WorkerOptions {
  address: Address;
  /** Identifies the worker in messages. */
  name: string;
  threads: number;
  openPool: OpenRunPool;
  log(message: string): void;
}

type BullMq = Awaited<ReturnType<typeof loadLibraries>>;

/** A job whose worker has been silent for this long goes to another. */
const LOCK_MS = 8000;
const ATTEMPTS = 3;
const CLOSE_MS = 2000;

/**
 * Takes the jobs of any run that has the same build. Training happens on other threads, so this thread is free to renew
 * job locks.
 */
export class ClusterWorker {
  private readonly id = randomUUID();
  private readonly runs = new Map<string, WorkerRun>();
  private readonly worker: Worker;
  private readonly timer = setInterval(() => this.tick(), TICK_MS);
  private checking = false;
  private closing = false;
  private lastProblem: string | undefined;

  static async start(options: WorkerOptions): Promise<ClusterWorker> {
    const { address, name, threads } = options;
    const bullmq = await loadLibraries();
    const redis = await connect(address);
    const bulk = await connect(address).catch((error: unknown) => {
      redis.disconnect();
      throw error;
    });
    const worker = new ClusterWorker(options, { redis, bulk }, bullmq);
    try {
      await registerWorker(redis, worker.id, { name, threads });
      return worker;
    } catch (error) {
      await worker.close();
      throw new Error(`Cannot use Redis at ${address}: ${address.explain(error)}`);
    }
  }

  private constructor(
    private readonly options: WorkerOptions,
    private readonly connections: WorkerConnections,
    private readonly bullmq: BullMq,
  ) {
    this.worker = new bullmq.Worker(queueName(), (job, token) => this.process(job, token), {
      connection: connections.redis,
      prefix: PREFIX,
      concurrency: options.threads,
      lockDuration: LOCK_MS,
      lockRenewTime: LOCK_MS / 4,
      stalledInterval: TICK_MS,
      // `attempt` enforces the limit on stalls itself, so that it can tell the coordinator.
      maxStalledCount: Number.MAX_SAFE_INTEGER,
      runRetryDelay: TICK_MS,
    });
    this.worker.on('error', (error) => this.logError(error));
    connections.redis.on('ready', () => {
      options.log(`connected to ${options.address} again`);
      // After a failover, `bulk` would go on reading from the old primary. A refused write makes it reconnect.
      connections.bulk.del(`${PREFIX}:unused`).catch(() => undefined);
    });
  }

  /** Stops the running jobs and returns them to the queue, for other workers to take at once. */
  async close(): Promise<void> {
    this.closing = true;
    clearInterval(this.timer);
    const online = this.connections.redis.status === 'ready';
    const closingRuns = [...this.runs.values()].map((run) => run.close());
    const done = Promise.allSettled([unregisterWorker(this.connections.redis, this.id), this.worker.close(!online)]);
    await settlesWithin(CLOSE_GRACE_MS + CLOSE_MS, Promise.allSettled(closingRuns));
    await settlesWithin(online ? CLOSE_MS : 0, done);
    this.connections.redis.disconnect();
    this.connections.bulk.disconnect();
  }

  private async process(job: Job, token: string | undefined): Promise<void> {
    try {
      await this.runAndReport(job, token);
    } catch (error) {
      // With this error BullMQ leaves the job as it is, and hands it out again once its lock has expired.
      if (isFailover(error) || error instanceof this.bullmq.WaitingError) throw new this.bullmq.WaitingError();
      throw new Error(this.describeFailure(error));
    }
  }

  private async runAndReport(job: Job, token: string | undefined): Promise<void> {
    const jobRef = jobRefSchema.parse(job.data);
    if (!(await this.isAlive(jobRef.runId))) return;
    const run = this.closing ? undefined : this.runOf(jobRef);
    const message = run && (await this.attempt(run, jobRef, job.stalledCounter));
    if (message) return run.send(message);
    if (!this.closing) return;
    await job.moveToWait(token);
    throw new this.bullmq.WaitingError();
  }

  /** Runs a job, and returns the message for the coordinator, or undefined if the job was stopped. */
  private async attempt(run: WorkerRun, jobRef: JobRef, stalls: number): Promise<WorkerMessage | undefined> {
    const { job } = jobRef;
    if (stalls >= ATTEMPTS) return { type: 'failed', job, reason: `its worker died ${ATTEMPTS} times` };
    try {
      if (stalls > 0) await run.send({ type: 'retry', job });
      return { type: 'done', job, ...(await run.run(jobRef)) };
    } catch (error) {
      if (run.closed) return undefined;
      if (error instanceof DataLostError || isFailover(error)) return { type: 'lost', job };
      this.logError(error);
      return { type: 'failed', job, reason: this.describeFailure(error) };
    }
  }

  private runOf(jobRef: JobRef): WorkerRun {
    let run = this.runs.get(jobRef.runId);
    if (!run) {
      run = new WorkerRun(this.connections, jobRef, this.options.openPool);
      this.runs.set(jobRef.runId, run);
      this.options.log(`joined the run ${jobRef.runId.slice(0, 8)}`);
    }
    return run;
  }

  private async isAlive(runId: string): Promise<boolean> {
    return (await this.connections.redis.exists(keysOf(runId).lease)) === 1;
  }

  private describeFailure(error: unknown): string {
    return `on the worker ${this.options.name}, ${this.options.address.explain(error)}`;
  }

  /** Logs an error unless it repeats the last one. An outage gives the same error many times a second. */
  private logError(error: unknown): void {
    const problem = this.options.address.explain(error);
    if (problem !== this.lastProblem && !this.closing) this.options.log(problem);
    this.lastProblem = problem;
  }

  private async tick(): Promise<void> {
    if (this.checking || this.connections.redis.status !== 'ready') return;
    this.checking = true;
    const { name, threads, log } = this.options;
    try {
      await registerWorker(this.connections.redis, this.id, { name, threads });
      for (const [runId, run] of this.runs) {
        if (await this.isAlive(runId)) await run.reportProgress();
        else {
          this.runs.delete(runId);
          log(`left the run ${runId.slice(0, 8)}, which has ended`);
          run.close().catch((error: unknown) => this.logError(error));
        }
      }
    } catch (error) {
      this.logError(error);
    } finally {
      this.checking = false;
    }
  }
}
