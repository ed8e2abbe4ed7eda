import type { Redis } from 'ioredis';
import type { BlobRef } from './blob.js';
import { type BlobStore, ChunkCache, RedisBlobStore } from './blob-store.js';
import { execOrThrow } from './connection.js';
import { type ClusterJob, type JobRef, keysOf, LEASE_SECONDS, type PackedJob, type WorkerMessage } from './protocol.js';
import { ReplayMirror } from './replay.js';

/** Runs one run's jobs on this machine, off the main thread. */
interface RunPool {
  run(job: ClusterJob): Promise<unknown>;
  /** The steps that the job of a slot has taken so far. */
  stepsOf(slot: number): number;
  /** Stops the jobs that are still running. */
  close(): Promise<void>;
}

/** Opens a pool from a run's setup. `warn` sends a warning to the run's coordinator. */
export type OpenRunPool = (setup: unknown, warn: (message: string) => void, signal: AbortSignal) => Promise<RunPool>;

/** A worker's connections. Chunks go over `bulk`, so that a large transfer does not delay the renewal of job locks. */
export interface WorkerConnections {
  redis: Redis;
  bulk: Redis;
}

const CACHE_BYTES = 2 ** 27;

/** A run as a worker sees it: its pool, its copy of the replay buffer, and a cache of recently used members. */
export class WorkerRun {
  private readonly keys;
  private readonly cache = new ChunkCache(CACHE_BYTES);
  private readonly ended = new AbortController();
  private readonly mirror: ReplayMirror;
  private readonly pool: Promise<RunPool>;
  private readonly warnings = new Set<string>();
  /** For each running job, a function that returns its steps so far. */
  private readonly running = new Map<number, () => number>();

  constructor(
    private readonly connections: WorkerConnections,
    { runId, setup }: JobRef,
    openPool: OpenRunPool,
  ) {
    this.keys = keysOf(runId);
    // The buffer and the setup are kept once they are unpacked, so caching their chunks would waste memory.
    const uncached: BlobStore = {
      put: (value) => new RedisBlobStore(connections.bulk, this.keys.chunks).put(value),
      get: (ref) => new RedisBlobStore(connections.bulk, this.keys.chunks).get(ref),
    };
    this.mirror = new ReplayMirror(uncached);
    const warn = (message: string): void => void this.warnings.add(message);
    this.pool = uncached.get(setup).then((value) => openPool(value, warn, this.ended.signal));
    this.pool.catch(() => undefined);
  }

  get closed(): boolean {
    return this.ended.signal.aborted;
  }

  async run({ job: jobNumber, content }: JobRef): Promise<{ result: BlobRef; steps: number }> {
    // Each job gets a new store, because a store assumes that the chunks it has seen are still in Redis, and that is
    // only certain while their job is pending.
    const blobs = new RedisBlobStore(this.connections.bulk, this.keys.chunks, this.cache);
    const [pool, packed] = await Promise.all([this.pool, blobs.get(content)]);
    const { job, replay } = packed as PackedJob;
    const fullJob = replay ? { ...job, replay: { ...job.replay, store: await this.mirror.at(replay) } } : job;
    this.ended.signal.throwIfAborted();
    const steps = (): number => pool.stepsOf(job.slot);
    this.running.set(jobNumber, steps);
    const result = await pool.run(fullJob as ClusterJob).finally(() => this.running.delete(jobNumber));
    this.ended.signal.throwIfAborted();
    return { steps: steps(), result: await blobs.put(result) };
  }

  async send(message: WorkerMessage): Promise<void> {
    const { inbox } = this.keys;
    const text = JSON.stringify({ ...message, warnings: [...this.warnings] });
    this.warnings.clear();
    await execOrThrow(this.connections.redis.multi().xadd(inbox, '*', 'message', text).expire(inbox, LEASE_SECONDS));
  }

  async reportProgress(): Promise<void> {
    await Promise.all([...this.running].map(([job, steps]) => this.send({ type: 'progress', job, steps: steps() })));
  }

  async close(): Promise<void> {
    this.ended.abort();
    await (await this.pool.catch(() => undefined))?.close();
  }
}
