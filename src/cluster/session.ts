import { randomUUID } from 'node:crypto';
import type { Queue } from 'bullmq';
import type { Redis } from 'ioredis';
import { answersOf } from './connection.js';
import type { Parcel } from './parcel.js';
import {
  type ClusterJob,
  keysOf,
  LEASE_SECONDS,
  type Note,
  noteSchema,
  type PackedJob,
  readJson,
  TICK_MS,
  type Ticket,
} from './protocol.js';
import { ReplayPublisher, type ReplayView } from './replay.js';
import { RedisShelf } from './shelf.js';

/** A coordinator's connections. Waiting for notes blocks `reader`, so it does nothing else. */
export interface Line {
  redis: Redis;
  reader: Redis;
  queue: Queue<Ticket>;
}

/** Enough to hide the network's delay, and few enough to bound the memory that waits for the socket. */
const SENT_TOGETHER = 16;

async function serverId(redis: Redis): Promise<string | undefined> {
  return (await redis.info('server')).match(/run_id:(\w+)/)?.[1];
}

/** All that a run has in Redis. The coordinator can make it all again, so if any is lost it starts another session. */
export class Session {
  readonly id = randomUUID();
  private readonly keys = keysOf(this.id);
  private readonly shelf: RedisShelf;
  private readonly publisher: ReplayPublisher;
  private readonly server: Promise<string | undefined>;
  private readonly setup: Promise<Parcel>;
  /** Writes start in turn, so that no piece is deleted after a job that needs it has counted on it. */
  private writing: Promise<unknown>;
  private readonly sending: Promise<unknown>[] = [];
  private published: { task: object; view: ReplayView } | undefined;
  /** The results of training since the last sweep. The next generation's members share their arrays. */
  private trained: Parcel[] = [];
  private ended = false;

  constructor(
    private readonly line: Line,
    setup: unknown,
  ) {
    this.shelf = new RedisShelf(line.redis, this.keys.pieces);
    this.publisher = new ReplayPublisher(this.shelf);
    this.server = serverId(line.redis);
    this.setup = Promise.all([this.server, line.redis.set(this.keys.lease, '', 'EX', LEASE_SECONDS)]).then(() =>
      this.shelf.put(setup),
    );
    this.writing = this.setup.catch(() => undefined);
  }

  async send(number: number, job: ClusterJob): Promise<void> {
    let sent: Promise<unknown> | undefined;
    await this.write(async () => {
      const setup = await this.setup;
      const { replay: task } = job;
      // The jobs of one generation share their task.
      if (task && this.published?.task !== task)
        this.published = { task, view: await this.publisher.publish(task.store) };
      const packed: PackedJob = task
        ? { job: { ...job, replay: { ...task, store: undefined } }, replay: this.published?.view }
        : { job, replay: undefined };
      if (this.sending.length >= SENT_TOGETHER) await this.sending.shift();
      sent = this.shelf.put(packed).then((content) =>
        // Under this id, a command that the client repeats after reconnecting adds no second job.
        this.line.queue.add('job', { session: this.id, job: number, setup, content }, { jobId: this.jobId(number) }),
      );
      this.sending.push(sent.catch(() => undefined));
    });
    await sent;
  }

  /** Hands over the workers' notes until the session ends. */
  async listen(onNote: (note: Note) => void): Promise<void> {
    const { inbox } = this.keys;
    for (let last = '0'; !this.ended; ) {
      const entries = (await this.line.reader.xread('BLOCK', TICK_MS, 'STREAMS', inbox, last))?.[0][1] ?? [];
      for (const [id, [, text]] of entries) {
        const note = readJson(noteSchema, text);
        if (note && !this.ended) onNote(note);
        last = id;
      }
      if (entries.length > 0) await this.line.reader.xdel(inbox, ...entries.map(([id]) => id));
    }
  }

  async fetch(job: ClusterJob, result: Parcel): Promise<unknown> {
    const value = await this.shelf.get(result);
    if (job.budget > 0) this.trained.push(result);
    return value;
  }

  /** Call when no job is open. After a generation, it deletes what the next will not need. */
  sweep(): Promise<void> {
    const results = this.trained.splice(0);
    return this.write(async () => {
      if (results.length > 0) await this.shelf.keepOnly([await this.setup, ...this.publisher.parcels, ...results]);
    });
  }

  /** After a restart, the server may hold an older state of the run, lease and all. */
  async serverRestarted(): Promise<boolean> {
    return (await this.server) !== (await serverId(this.line.redis));
  }

  /** Whether the lease was still there to renew. */
  async renew(): Promise<boolean> {
    const { lease, pieces, inbox } = this.keys;
    const renewing = this.line.redis.multi().set(lease, '', 'EX', LEASE_SECONDS, 'XX');
    const [renewed] = await answersOf(renewing.expire(pieces, LEASE_SECONDS).expire(inbox, LEASE_SECONDS));
    return renewed !== null;
  }

  /** The jobs of which a worker could not even send a note, and why. */
  async failures(): Promise<{ job: number; reason: string }[]> {
    const failed = (await this.line.queue.getFailed()).filter((job) => job?.data.session === this.id);
    await Promise.all(failed.map((job) => job.remove()));
    return failed.map(({ data, failedReason }) => ({ job: data.job, reason: failedReason }));
  }

  /** Deletes its keys and the jobs that still wait. Workers stop the others when they find the lease gone. */
  async end(open: readonly number[]): Promise<void> {
    this.ended = true;
    const { redis, queue } = this.line;
    await redis.unlink(this.keys.lease);
    await this.writing;
    await Promise.all(this.sending);
    await Promise.all([
      redis.unlink(this.keys.pieces, this.keys.inbox),
      ...open.map((n) => queue.remove(this.jobId(n))),
    ]);
  }

  private jobId(number: number): string {
    return `${this.id}-${number}`;
  }

  private write(work: () => Promise<void>): Promise<void> {
    const done = this.writing.then(() => (this.ended ? undefined : work()));
    this.writing = done.catch(() => undefined);
    return done;
  }
}
