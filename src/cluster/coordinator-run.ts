import { randomUUID } from 'node:crypto';
import type { Queue } from 'bullmq';
import type { Redis } from 'ioredis';
import type { BlobRef } from './blob.js';
import { RedisBlobStore } from './blob-store.js';
import { execOrThrow } from './connection.js';
import {
  type ClusterJob,
  type JobRef,
  keysOf,
  LEASE_SECONDS,
  type PackedJob,
  type ReplayView,
  readJson,
  TICK_MS,
  type WorkerMessage,
  workerMessageSchema,
} from './protocol.js';
import { ReplayPublisher } from './replay.js';

/**
 * A coordinator's connections. `reader` blocks while it waits for workers' messages, so it is used for nothing else.
 */
export interface CoordinatorConnections {
  redis: Redis;
  reader: Redis;
  queue: Queue<JobRef>;
}

/**
 * Enough sends at once to hide the network's latency, and few enough to bound the memory that is queued for the socket.
 */
const MAX_CONCURRENT_SENDS = 16;

async function serverId(redis: Redis): Promise<string | undefined> {
  return (await redis.info('server')).match(/run_id:(\w+)/)?.[1];
}

/**
 * A run as the coordinator sees it: everything that it keeps in Redis, under one random id. The coordinator can
 * recreate all of it, so after any loss it replaces this object with a new one.
 */
export class CoordinatorRun {
  readonly id = randomUUID();
  private readonly keys = keysOf(this.id);
  private readonly blobs: RedisBlobStore;
  private readonly publisher: ReplayPublisher;
  private readonly server: Promise<string | undefined>;
  private readonly setup: Promise<BlobRef>;
  /** The last queued write. Writes start in order, so that no chunk is deleted after a job has skipped uploading it. */
  private writing: Promise<unknown>;
  private readonly sending: Promise<unknown>[] = [];
  private published: { task: object; view: ReplayView } | undefined;
  /**
   * The results of training jobs since the last `deleteUnused`. They are kept because the next generation's members
   * share their arrays.
   */
  private trainedResults: BlobRef[] = [];
  private ended = false;

  constructor(
    private readonly connections: CoordinatorConnections,
    setup: unknown,
  ) {
    this.blobs = new RedisBlobStore(connections.redis, this.keys.chunks);
    this.publisher = new ReplayPublisher(this.blobs);
    this.server = serverId(connections.redis);
    this.setup = Promise.all([this.server, connections.redis.set(this.keys.lease, '', 'EX', LEASE_SECONDS)]).then(() =>
      this.blobs.put(setup),
    );
    this.writing = this.setup.catch(() => undefined);
  }

  async send(jobNumber: number, job: ClusterJob): Promise<void> {
    let sent: Promise<unknown> | undefined;
    await this.write(async () => {
      const setup = await this.setup;
      const { replay: task } = job;
      // The jobs of one generation share one `replay` object, so the buffer is published once for them all.
      if (task && this.published?.task !== task)
        this.published = { task, view: await this.publisher.publish(task.store) };
      const packed: PackedJob = task
        ? { job: { ...job, replay: { ...task, store: undefined } }, replay: this.published?.view }
        : { job, replay: undefined };
      if (this.sending.length >= MAX_CONCURRENT_SENDS) await this.sending.shift();
      sent = this.blobs.put(packed).then((content) =>
        // With a fixed job id, a command that the client repeats after reconnecting adds no second job.
        this.connections.queue.add(
          'job',
          { runId: this.id, job: jobNumber, setup, content },
          { jobId: this.jobId(jobNumber) },
        ),
      );
      this.sending.push(sent.catch(() => undefined));
    });
    await sent;
  }

  /** Calls `onMessage` with each message from a worker, until `end` is called. */
  async listen(onMessage: (message: WorkerMessage) => void): Promise<void> {
    const { inbox } = this.keys;
    for (let last = '0'; !this.ended; ) {
      const entries = (await this.connections.reader.xread('BLOCK', TICK_MS, 'STREAMS', inbox, last))?.[0][1] ?? [];
      for (const [id, [, text]] of entries) {
        const message = readJson(workerMessageSchema, text);
        if (message && !this.ended) onMessage(message);
        last = id;
      }
      if (entries.length > 0) await this.connections.reader.xdel(inbox, ...entries.map(([id]) => id));
    }
  }

  async fetch(job: ClusterJob, result: BlobRef): Promise<unknown> {
    const value = await this.blobs.get(result);
    if (job.budget > 0) this.trainedResults.push(result);
    return value;
  }

  /** Deletes the blobs that the next generation will not need. Call it only when no job is pending. */
  deleteUnused(): Promise<void> {
    const results = this.trainedResults.splice(0);
    return this.write(async () => {
      if (results.length > 0) await this.blobs.keepOnly([await this.setup, ...this.publisher.refs, ...results]);
    });
  }

  /**
   * Whether Redis has restarted since the run began. A restarted server may hold an older state of the run, lease
   * included.
   */
  async serverRestarted(): Promise<boolean> {
    return (await this.server) !== (await serverId(this.connections.redis));
  }

  /** Extends the expiry of the run's keys. Returns false if the lease was already gone. */
  async renew(): Promise<boolean> {
    const { lease, chunks, inbox } = this.keys;
    const renewing = this.connections.redis.multi().set(lease, '', 'EX', LEASE_SECONDS, 'XX');
    const [renewed] = await execOrThrow(renewing.expire(chunks, LEASE_SECONDS).expire(inbox, LEASE_SECONDS));
    return renewed !== null;
  }

  /** Removes and returns the jobs that failed without their worker being able to send a message. */
  async failures(): Promise<{ job: number; reason: string }[]> {
    const failed = (await this.connections.queue.getFailed()).filter((job) => job?.data.runId === this.id);
    await Promise.all(failed.map((job) => job.remove()));
    return failed.map(({ data, failedReason }) => ({ job: data.job, reason: failedReason }));
  }

  /** Deletes the run's keys and its waiting jobs. Workers stop the running jobs when they find the lease gone. */
  async end(pending: readonly number[]): Promise<void> {
    this.ended = true;
    const { redis, queue } = this.connections;
    await redis.unlink(this.keys.lease);
    await this.writing;
    await Promise.all(this.sending);
    await Promise.all([
      redis.unlink(this.keys.chunks, this.keys.inbox),
      ...pending.map((n) => queue.remove(this.jobId(n))),
    ]);
  }

  private jobId(jobNumber: number): string {
    return `${this.id}-${jobNumber}`;
  }

  private write(work: () => Promise<void>): Promise<void> {
    const done = this.writing.then(() => (this.ended ? undefined : work()));
    this.writing = done.catch(() => undefined);
    return done;
  }
}
