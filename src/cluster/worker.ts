import { randomUUID } from 'node:crypto';
import type { Job, Worker } from 'bullmq';
import { CLOSE_GRACE_MS, settlesWithin } from '../executors/executor.js';
import type { Address } from './address.js';
import { connect, loadLibraries } from './connection.js';
import { keysOf, type Note, PREFIX, queueName, TICK_MS, type Ticket, ticketSchema } from './protocol.js';
import { signIn, signOut } from './roster.js';
import { Lost } from './shelf.js';
import { type OpenRunPool, type WorkerLine, WorkerRun } from './worker-run.js';

interface WorkerOptions {
  address: Address;
  /** Tells it apart in messages. */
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

/** Takes the jobs of any run of its own version. It trains on other threads, so this one is free to renew its locks. */
export class ClusterWorker {
  private readonly id = randomUUID();
  private readonly guests = new Map<string, WorkerRun>();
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
      await signIn(redis, worker.id, { name, threads });
      return worker;
    } catch (error) {
      await worker.close();
      throw new Error(`Cannot use Redis at ${address}: ${address.explain(error)}`);
    }
  }

  private constructor(
    private readonly options: WorkerOptions,
    private readonly line: WorkerLine,
    private readonly bullmq: BullMq,
  ) {
    this.worker = new bullmq.Worker(queueName(), (job, token) => this.process(job, token), {
      connection: line.redis,
      prefix: PREFIX,
      concurrency: options.threads,
      lockDuration: LOCK_MS,
      lockRenewTime: LOCK_MS / 4,
      stalledInterval: TICK_MS,
      // `attempt` counts them, and can tell the coordinator.
      maxStalledCount: Number.MAX_SAFE_INTEGER,
      runRetryDelay: TICK_MS,
    });
    this.worker.on('error', (error) => this.complain(error));
    line.redis.on('ready', () => options.log(`connected to ${options.address} again`));
  }

  /** Stops its jobs and hands them back, for other workers to take at once. */
  async close(): Promise<void> {
    this.closing = true;
    clearInterval(this.timer);
    const online = this.line.redis.status === 'ready';
    const leaving = [...this.guests.values()].map((guest) => guest.close());
    const done = Promise.allSettled([signOut(this.line.redis, this.id), this.worker.close(!online)]);
    await settlesWithin(CLOSE_GRACE_MS + CLOSE_MS, Promise.allSettled(leaving));
    await settlesWithin(online ? CLOSE_MS : 0, done);
    this.line.redis.disconnect();
    this.line.bulk.disconnect();
  }

  private async process(job: Job, token: string | undefined): Promise<void> {
    const ticket = ticketSchema.parse(job.data);
    if (!(await this.isAlive(ticket.session))) return;
    const guest = this.closing ? undefined : this.guestOf(ticket);
    const note = guest && (await this.attempt(guest, ticket, job.stalledCounter));
    if (note) return guest.tell(note).catch((error: unknown) => Promise.reject(new Error(this.blame(error))));
    if (!this.closing) return;
    await job.moveToWait(token);
    throw new this.bullmq.WaitingError();
  }

  /** Undefined if the job was stopped. */
  private async attempt(guest: WorkerRun, ticket: Ticket, deaths: number): Promise<Note | undefined> {
    const { job } = ticket;
    if (deaths >= ATTEMPTS) return { type: 'failed', job, reason: `its worker died ${ATTEMPTS} times` };
    try {
      if (deaths > 0) await guest.tell({ type: 'again', job });
      return { type: 'done', job, ...(await guest.run(ticket)) };
    } catch (error) {
      if (guest.closed) return undefined;
      if (error instanceof Lost) return { type: 'lost', job };
      this.complain(error);
      return { type: 'failed', job, reason: this.blame(error) };
    }
  }

  private guestOf(ticket: Ticket): WorkerRun {
    let guest = this.guests.get(ticket.session);
    if (!guest) {
      guest = new WorkerRun(this.line, ticket, this.options.openPool);
      this.guests.set(ticket.session, guest);
      this.options.log(`joined the run ${ticket.session.slice(0, 8)}`);
    }
    return guest;
  }

  private async isAlive(session: string): Promise<boolean> {
    return (await this.line.redis.exists(keysOf(session).lease)) === 1;
  }

  private blame(error: unknown): string {
    return `on the worker ${this.options.name}, ${this.options.address.explain(error)}`;
  }

  /** An outage gives the same error many times a second. */
  private complain(error: unknown): void {
    const problem = this.options.address.explain(error);
    if (problem !== this.lastProblem && !this.closing) this.options.log(problem);
    this.lastProblem = problem;
  }

  private async tick(): Promise<void> {
    if (this.checking || this.line.redis.status !== 'ready') return;
    this.checking = true;
    const { name, threads, log } = this.options;
    try {
      await signIn(this.line.redis, this.id, { name, threads });
      for (const [session, guest] of this.guests) {
        if (await this.isAlive(session)) await guest.reportProgress();
        else {
          this.guests.delete(session);
          log(`left the run ${session.slice(0, 8)}, which has ended`);
          guest.close().catch((error: unknown) => this.complain(error));
        }
      }
    } catch (error) {
      this.complain(error);
    } finally {
      this.checking = false;
    }
  }
}
