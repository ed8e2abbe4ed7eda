import { setTimeout } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { warn, warnOnce } from '../core/warn.js';
import { type Executor, settlesWithin } from '../executors/executor.js';
import { Address, type ClusterSettings } from './address.js';
import { connect, loadLibraries } from './connection.js';
import { type ClusterJob, type Note, PREFIX, queueName, TICK_MS, type Ticket } from './protocol.js';
import { absenceOf, type Roster, readRoster } from './roster.js';
import { type Line, Session } from './session.js';
import { Lost } from './shelf.js';

interface ClusterRun {
  settings: ClusterSettings;
  /** Plain data from which a worker builds what runs the jobs. */
  setup: unknown;
  members: number;
  signal: AbortSignal | undefined;
  onProgress(slot: number, steps: number): void;
}

interface Open<Job, Result> {
  job: Job;
  resolve(result: Result): void;
  reject(error: Error): void;
  /** Whether its result is being fetched, so that a second worker's is passed over. */
  answered: boolean;
}

const CLOSE_MS = 2000;
/** Ticks without Redis or without workers that pass in silence: workers need a few to come back after Redis does. */
const QUIET_TICKS = 2;
const MAX_LOSSES = 5;

async function waitForWorkers(redis: Redis, address: Address, { settings, signal }: ClusterRun): Promise<Roster> {
  const started = performance.now();
  for (;;) {
    const reading = readRoster(redis);
    if (!(await settlesWithin(5000, reading))) throw new Error('Redis has stopped answering');
    const roster = await reading;
    if (roster.threads > 0 || signal?.aborted) return roster;
    const waited = (performance.now() - started) / 1000;
    if (waited >= settings.wait) throw new Error(absenceOf(roster, address));
    if (waited > 5) warnOnce(`waiting, as ${absenceOf(roster, address)}`);
    await setTimeout(100);
  }
}

/** Runs jobs on the workers of a Redis server. A job may run more than once, and its first result counts. */
export class ClusterExecutor<Job extends ClusterJob, Result> implements Executor<Job, Result> {
  private readonly open = new Map<number, Open<Job, Result>>();
  private readonly timer = setInterval(() => this.tick(), TICK_MS);
  private session: Session;
  private jobs = 0;
  private failure: Error | undefined;
  private checking = false;
  private reconnected = false;
  /** Counted in ticks, and not by the clock, so that a busy calling thread is not taken for an outage. */
  private troubled = 0;
  /** How often data was lost since the last result. */
  private losses = 0;

  static async open<Job extends ClusterJob, Result>(run: ClusterRun): Promise<ClusterExecutor<Job, Result>> {
    const address = new Address(run.settings.url);
    const { Queue } = await loadLibraries();
    const redis = await connect(address);
    try {
      const roster = await waitForWorkers(redis, address, run);
      const reader = await connect(address);
      const queue = new Queue<Ticket>(queueName(), {
        connection: redis,
        prefix: PREFIX,
        streams: { events: { maxLen: 100 } },
        defaultJobOptions: { removeOnComplete: true, removeOnFail: { count: 100 } },
      });
      // The ticks notice an outage, and report it once.
      queue.on('error', () => undefined);
      return new ClusterExecutor(run, address, { redis, reader, queue }, roster);
    } catch (error) {
      redis.disconnect();
      throw new Error(`Cannot train on the cluster: ${address.explain(error)}`);
    }
  }

  private constructor(
    private readonly config: ClusterRun,
    private readonly address: Address,
    private readonly line: Line,
    private roster: Roster,
  ) {
    line.redis.on('ready', () => {
      this.reconnected = true;
    });
    if (roster.strangers) warnOnce(roster.strangers);
    this.session = this.startSession();
  }

  /** The threads that the cluster has now, but at most one for each member. */
  get workers(): number {
    return Math.max(1, Math.min(this.roster.threads, this.config.members));
  }

  run(job: Job): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure);
      this.open.set(this.jobs, { job, resolve, reject, answered: false });
      this.guard(this.session, this.session.send(this.jobs++, job));
    });
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    const { redis, reader, queue } = this.line;
    const open = [...this.open.keys()];
    this.fail('the run has ended');
    const ending = this.session.end(open);
    // What can't be deleted now expires.
    await settlesWithin(redis.status === 'ready' ? CLOSE_MS : 0, ending);
    await settlesWithin(CLOSE_MS, queue.close());
    redis.disconnect();
    reader.disconnect();
  }

  private startSession(): Session {
    const session = new Session(this.line, this.config.setup);
    this.guard(
      session,
      session.listen((note) => this.guard(session, this.receive(session, note))),
    );
    return session;
  }

  private guard(session: Session, work: Promise<unknown>): void {
    work.catch((error: unknown) => {
      if (session !== this.session) return;
      if (error instanceof Lost) this.startOver();
      else this.fail(`the cluster at ${this.address} failed: ${this.address.explain(error)}`);
    });
  }

  private fail(reason: string): void {
    this.failure ??= new Error(reason);
    for (const { reject } of this.open.values()) reject(this.failure);
    this.open.clear();
  }

  private startOver(): void {
    if (++this.losses > MAX_LOSSES)
      this.fail(`Redis at ${this.address} keeps losing the run's data. Give it more memory, or turn eviction off`);
    if (this.failure) return;
    warn(`Redis at ${this.address} has restarted or lost the run's data; sending the unfinished jobs again`);
    this.session.end([...this.open.keys()]).catch(() => undefined);
    this.session = this.startSession();
    for (const [number, open] of this.open) {
      open.answered = false;
      this.guard(this.session, this.session.send(number, open.job));
    }
  }

  private async receive(session: Session, note: Note): Promise<void> {
    note.warnings?.forEach(warnOnce);
    const open = this.open.get(note.job);
    if (!open || open.answered) return;
    if ('steps' in note && open.job.budget > 0) this.config.onProgress(open.job.slot, note.steps);
    if (note.type === 'lost') throw new Lost();
    if (note.type === 'again') warn('a worker died; running its job again');
    if (note.type === 'failed') {
      this.open.delete(note.job);
      open.reject(new Error(note.reason));
    }
    if (note.type !== 'done') return;
    open.answered = true;
    const result = await session.fetch(open.job, note.result);
    // The job has been sent again, and the replay buffer must stay as it is while that goes on.
    if (session !== this.session) return;
    this.losses = 0;
    this.open.delete(note.job);
    open.resolve(result as Result);
    if (this.open.size === 0) await session.sweep();
  }

  private tick(): void {
    if (this.failure) return;
    const { address, roster } = this;
    const silent = this.checking || this.line.redis.status !== 'ready';
    const trouble = silent ? `Redis at ${address} does not answer` : roster.threads === 0 && absenceOf(roster, address);
    const { patience } = this.config.settings;
    this.troubled = trouble ? this.troubled + 1 : 0;
    if (this.troubled > QUIET_TICKS && this.troubled * TICK_MS > 1000 * patience)
      this.fail(`for ${patience} s (cluster.patience), ${trouble}`);
    else if (this.troubled === QUIET_TICKS + 1) warn(`${trouble}. The run waits for up to ${patience} s`);
    if (!silent) this.guard(this.session, this.check(this.session));
  }

  private async check(session: Session): Promise<void> {
    this.checking = true;
    try {
      const { reconnected } = this;
      this.reconnected = false;
      if ((reconnected && (await session.serverRestarted())) || !(await session.renew())) throw new Lost();
      this.roster = await readRoster(this.line.redis);
      if (this.roster.threads > 0 && this.roster.strangers) warnOnce(this.roster.strangers);
      for (const failure of await session.failures()) await this.receive(session, { type: 'failed', ...failure });
    } finally {
      this.checking = false;
    }
  }
}
