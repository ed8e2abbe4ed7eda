import { setTimeout } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { warn, warnOnce } from '../core/warn.js';
import { type Executor, settlesWithin } from '../executors/executor.js';
import { Address, type ClusterSettings } from './address.js';
import { DataLostError } from './blob-store.js';
import { connect, isFailover, loadLibraries } from './connection.js';
import { type CoordinatorConnections, CoordinatorRun } from './coordinator-run.js';
import { type ClusterJob, type JobRef, PREFIX, queueName, TICK_MS, type WorkerMessage } from './protocol.js';
import { explainNoWorkers, readRegistry, type WorkerRegistry } from './worker-registry.js';

interface ClusterExecutorOptions {
  settings: ClusterSettings;
  /** Plain data from which a worker builds the pool that runs the jobs. */
  setup: unknown;
  members: number;
  signal: AbortSignal | undefined;
  onProgress(slot: number, steps: number): void;
}

interface PendingJob<Job, Result> {
  job: Job;
  resolve(result: Result): void;
  reject(error: Error): void;
  /** Whether a result is already being fetched, in which case a second worker's result is ignored. */
  answered: boolean;
}

const CLOSE_MS = 2000;
/**
 * How many ticks without Redis or without workers pass before a warning. Workers need a few to reconnect after Redis is
 * back.
 */
const QUIET_TICKS = 2;
const MAX_LOSSES = 5;

async function waitForWorkers(
  redis: Redis,
  address: Address,
  { settings, signal }: ClusterExecutorOptions,
): Promise<WorkerRegistry> {
  const started = performance.now();
  for (;;) {
    const reading = readRegistry(redis);
    if (!(await settlesWithin(5000, reading))) throw new Error('Redis has stopped answering');
    const registry = await reading;
    if (registry.threads > 0 || signal?.aborted) return registry;
    const waited = (performance.now() - started) / 1000;
    if (waited >= settings.wait) throw new Error(explainNoWorkers(registry, address));
    if (waited > 5) warnOnce(`waiting, as ${explainNoWorkers(registry, address)}`);
    await setTimeout(100);
  }
}

/** Runs jobs on the workers of a Redis server. A job may run more than once, and its first result counts. */
export class ClusterExecutor<Job extends ClusterJob, Result> implements Executor<Job, Result> {
  private readonly pending = new Map<number, PendingJob<Job, Result>>();
  private readonly timer = setInterval(() => this.tick(), TICK_MS);
  private current: CoordinatorRun;
  private nextJob = 0;
  private failure: Error | undefined;
  private checking = false;
  private reconnected = false;
  /** Set from a failover's first error until Redis takes writes again. */
  private failingOver = false;
  /**
   * The length of the current outage. It is counted in ticks, not by the clock, so that a busy calling thread is not
   * taken for an outage.
   */
  private outageTicks = 0;
  /** How often data was lost since the last result. */
  private losses = 0;

  static async open<Job extends ClusterJob, Result>(
    options: ClusterExecutorOptions,
  ): Promise<ClusterExecutor<Job, Result>> {
    const address = new Address(options.settings.url);
    const { Queue } = await loadLibraries();
    const redis = await connect(address);
    try {
      const registry = await waitForWorkers(redis, address, options);
      const reader = await connect(address);
      const queue = new Queue<JobRef>(queueName(), {
        connection: redis,
        prefix: PREFIX,
        streams: { events: { maxLen: 100 } },
        defaultJobOptions: { removeOnComplete: true, removeOnFail: { count: 100 } },
      });
      // `tick` detects an outage and reports it once, so the queue's errors are ignored.
      queue.on('error', () => undefined);
      return new ClusterExecutor(options, address, { redis, reader, queue }, registry);
    } catch (error) {
      redis.disconnect();
      throw new Error(`Cannot train on the cluster: ${address.explain(error)}`);
    }
  }

  private constructor(
    private readonly options: ClusterExecutorOptions,
    private readonly address: Address,
    private readonly connections: CoordinatorConnections,
    private registry: WorkerRegistry,
  ) {
    connections.redis.on('ready', () => {
      this.reconnected = true;
    });
    if (registry.versionMismatch) warnOnce(registry.versionMismatch);
    this.current = this.startRun();
  }

  /** How many threads the cluster has now, but at most one for each member. */
  get workers(): number {
    return Math.max(1, Math.min(this.registry.threads, this.options.members));
  }

  run(job: Job): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure);
      this.pending.set(this.nextJob, { job, resolve, reject, answered: false });
      this.handleErrors(this.current, this.current.send(this.nextJob++, job));
    });
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    const { redis, reader, queue } = this.connections;
    const pending = [...this.pending.keys()];
    this.fail('the run has ended');
    const ending = this.current.end(pending);
    // Keys that can't be deleted now will expire.
    await settlesWithin(redis.status === 'ready' ? CLOSE_MS : 0, ending);
    await settlesWithin(CLOSE_MS, queue.close());
    redis.disconnect();
    reader.disconnect();
  }

  private startRun(): CoordinatorRun {
    const run = new CoordinatorRun(this.connections, this.options.setup);
    this.handleErrors(
      run,
      run.listen((message) => this.handleErrors(run, this.receive(run, message))),
    );
    return run;
  }

  private handleErrors(run: CoordinatorRun, work: Promise<unknown>): void {
    work.catch((error: unknown) => {
      if (run !== this.current) return;
      this.failingOver ||= isFailover(error);
      if (this.failingOver) return;
      if (error instanceof DataLostError) this.resendAll();
      else this.fail(`the cluster at ${this.address} failed: ${this.address.explain(error)}`);
    });
  }

  private fail(reason: string): void {
    this.failure ??= new Error(reason);
    for (const { reject } of this.pending.values()) reject(this.failure);
    this.pending.clear();
  }

  private resendAll(event = "has restarted or lost the run's data"): void {
    if (++this.losses > MAX_LOSSES)
      this.fail(`Redis at ${this.address} keeps losing the run's data. Give it more memory, or turn eviction off`);
    if (this.failure) return;
    warn(`Redis at ${this.address} ${event}; sending the unfinished jobs again`);
    this.current.end([...this.pending.keys()]).catch(() => undefined);
    this.current = this.startRun();
    for (const [jobNumber, pending] of this.pending) {
      pending.answered = false;
      this.handleErrors(this.current, this.current.send(jobNumber, pending.job));
    }
  }

  private async receive(run: CoordinatorRun, message: WorkerMessage): Promise<void> {
    message.warnings?.forEach(warnOnce);
    const pending = this.pending.get(message.job);
    if (!pending || pending.answered) return;
    if ('steps' in message && pending.job.budget > 0) this.options.onProgress(pending.job.slot, message.steps);
    if (message.type === 'lost') throw new DataLostError();
    if (message.type === 'retry') warn('a worker died; running its job again');
    if (message.type === 'failed') {
      this.pending.delete(message.job);
      pending.reject(new Error(message.reason));
    }
    if (message.type !== 'done') return;
    pending.answered = true;
    const result = await run.fetch(pending.job, message.result);
    // If the run was restarted meanwhile, the job has been sent again. Resolving it now would let the replay buffer
    // change while it is still being sent.
    if (run !== this.current) return;
    this.losses = 0;
    this.pending.delete(message.job);
    pending.resolve(result as Result);
    if (this.pending.size === 0) await run.deleteUnused();
  }

  private tick(): void {
    if (this.failure) return;
    const isRedisDown = this.checking || this.connections.redis.status !== 'ready';
    const outage = this.describeOutage(isRedisDown);
    const { patience } = this.options.settings;
    this.outageTicks = outage ? this.outageTicks + 1 : 0;
    if (this.outageTicks > QUIET_TICKS && this.outageTicks * TICK_MS > 1000 * patience)
      this.fail(`for ${patience} s (cluster.patience), ${outage}`);
    else if (this.outageTicks === QUIET_TICKS + 1) warn(`${outage}. The run waits for up to ${patience} s`);
    if (!isRedisDown) this.handleErrors(this.current, this.check(this.current));
  }

  private describeOutage(isRedisDown: boolean): string | undefined {
    const { address, registry } = this;
    if (isRedisDown) return `Redis at ${address} does not answer`;
    if (this.failingOver) return `Redis at ${address} takes no writes, as during a failover`;
    return registry.threads === 0 ? explainNoWorkers(registry, address) : undefined;
  }

  /** Throws while Redis refuses writes. The new primary may lack the last ones, so everything is then sent again. */
  private async recoverFromFailover(run: CoordinatorRun): Promise<void> {
    await run.renew();
    this.failingOver = false;
    // A replica answers reads, so the reader may still be connected to the old primary.
    this.connections.reader.disconnect(true);
    this.resendAll('is back after a failover');
  }

  private async check(run: CoordinatorRun): Promise<void> {
    this.checking = true;
    try {
      if (this.failingOver) return await this.recoverFromFailover(run);
      const { reconnected } = this;
      this.reconnected = false;
      if ((reconnected && (await run.serverRestarted())) || !(await run.renew())) throw new DataLostError();
      this.registry = await readRegistry(this.connections.redis);
      if (this.registry.threads > 0 && this.registry.versionMismatch) warnOnce(this.registry.versionMismatch);
      for (const failure of await run.failures()) await this.receive(run, { type: 'failed', ...failure });
    } finally {
      this.checking = false;
    }
  }
}
