import type { Redis } from 'ioredis';
import { answersOf } from './connection.js';
import type { Parcel } from './parcel.js';
import { type ClusterJob, keysOf, LEASE_SECONDS, type Note, type PackedJob, type Ticket } from './protocol.js';
import { ReplayMirror } from './replay.js';
import { PieceCache, RedisShelf, type Shelf } from './shelf.js';

/** What runs one run's jobs on this machine, off its main thread. */
interface RunPool {
  run(job: ClusterJob): Promise<unknown>;
  /** How far the job of a slot has come. */
  stepsOf(slot: number): number;
  /** Stops what is still running. */
  close(): Promise<void>;
}

/** Builds a host from a run's setup. `warn` reaches the run's coordinator. */
export type OpenRunPool = (setup: unknown, warn: (message: string) => void, signal: AbortSignal) => Promise<RunPool>;

/** A worker's connections. Pieces have their own, so that a large transfer holds up no lock's renewal. */
export interface WorkerLine {
  redis: Redis;
  bulk: Redis;
}

const CACHE_BYTES = 2 ** 27;

/** A run as a worker sees it: its threads, its copy of the replay buffer, and the members that it saw last. */
export class WorkerRun {
  private readonly keys;
  private readonly cache = new PieceCache(CACHE_BYTES);
  private readonly ended = new AbortController();
  private readonly mirror: ReplayMirror;
  private readonly host: Promise<RunPool>;
  private readonly warnings = new Set<string>();
  /** For each job that is running, how to ask for its steps. */
  private readonly running = new Map<number, () => number>();

  constructor(
    private readonly line: WorkerLine,
    { session, setup }: Ticket,
    openHost: OpenRunPool,
  ) {
    this.keys = keysOf(session);
    // The buffer and the setup are kept once they are unpacked, so their pieces are not cached too.
    const uncached: Shelf = {
      put: (value) => new RedisShelf(line.bulk, this.keys.pieces).put(value),
      get: (parcel) => new RedisShelf(line.bulk, this.keys.pieces).get(parcel),
    };
    this.mirror = new ReplayMirror(uncached);
    const warn = (message: string): void => void this.warnings.add(message);
    this.host = uncached.get(setup).then((value) => openHost(value, warn, this.ended.signal));
    this.host.catch(() => undefined);
  }

  get closed(): boolean {
    return this.ended.signal.aborted;
  }

  async run({ job: number, content }: Ticket): Promise<{ result: Parcel; steps: number }> {
    // A shelf for each job, as only the pieces of an open job are sure to stay in Redis.
    const shelf = new RedisShelf(this.line.bulk, this.keys.pieces, this.cache);
    const [host, packed] = await Promise.all([this.host, shelf.get(content)]);
    const { job, replay } = packed as PackedJob;
    const whole = replay ? { ...job, replay: { ...job.replay, store: await this.mirror.at(replay) } } : job;
    this.ended.signal.throwIfAborted();
    const steps = (): number => host.stepsOf(job.slot);
    this.running.set(number, steps);
    const result = await host.run(whole as ClusterJob).finally(() => this.running.delete(number));
    this.ended.signal.throwIfAborted();
    return { steps: steps(), result: await shelf.put(result) };
  }

  async tell(note: Note): Promise<void> {
    const { inbox } = this.keys;
    const text = JSON.stringify({ ...note, warnings: [...this.warnings] });
    this.warnings.clear();
    await answersOf(this.line.redis.multi().xadd(inbox, '*', 'note', text).expire(inbox, LEASE_SECONDS));
  }

  async reportProgress(): Promise<void> {
    await Promise.all([...this.running].map(([job, steps]) => this.tell({ type: 'progress', job, steps: steps() })));
  }

  async close(): Promise<void> {
    this.ended.abort();
    await (await this.host.catch(() => undefined))?.close();
  }
}
