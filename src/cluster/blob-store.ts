import type { Redis } from 'ioredis';
import { type BlobRef, CHUNK_BYTES, type Chunks, hashOf, pack, unpack } from './blob.js';
import { execOrThrow } from './connection.js';
import { LEASE_SECONDS } from './protocol.js';

/** Stores values for other machines to fetch. */
export interface BlobStore {
  put(value: unknown): Promise<BlobRef>;
  get(ref: BlobRef): Promise<unknown>;
}

/** Thrown when Redis no longer has something that was stored in it. */
export class DataLostError extends Error {}

/** A least-recently-used cache of chunks, limited in bytes. */
export class ChunkCache {
  private readonly chunks: Chunks = new Map();
  private bytes = 0;

  constructor(private readonly limit: number) {}

  get(hash: string): Buffer | undefined {
    const chunk = this.chunks.get(hash);
    if (chunk) this.add(hash, chunk);
    return chunk;
  }

  add(hash: string, chunk: Buffer): void {
    if (!this.chunks.delete(hash)) this.bytes += chunk.length;
    this.chunks.set(hash, chunk);
    for (const [oldest, { length }] of this.chunks) {
      if (this.bytes <= this.limit) return;
      this.chunks.delete(oldest);
      this.bytes -= length;
    }
  }
}

/** How many chunks one command fetches. Redis holds a whole reply in memory until it has been read. */
const FETCH_BATCH_SIZE = 16;

/** Keeps a run's chunks in one Redis hash, which expires unless the coordinator renews it. */
export class RedisBlobStore implements BlobStore {
  /** The hashes of the chunks that are known to be in Redis, and so are not sent again. */
  private readonly stored = new Set<string>();

  constructor(
    private readonly redis: Redis,
    private readonly key: string,
    private readonly cache?: ChunkCache,
  ) {}

  async put(value: unknown): Promise<BlobRef> {
    const { ref, chunks } = pack(value);
    const batch: Chunks = new Map();
    let bytes = 0;
    const flush = async (): Promise<void> => {
      // The chunks count as stored before Redis replies, since later commands on this connection arrive after them.
      for (const hash of batch.keys()) this.stored.add(hash);
      await execOrThrow(this.redis.multi().hset(this.key, batch).expire(this.key, LEASE_SECONDS));
      batch.clear();
      bytes = 0;
    };
    for (const [hash, chunk] of chunks) {
      this.cache?.add(hash, chunk);
      if (this.stored.has(hash)) continue;
      batch.set(hash, chunk);
      bytes += chunk.length;
      if (bytes >= CHUNK_BYTES) await flush();
    }
    if (batch.size > 0) await flush();
    return ref;
  }

  async get(ref: BlobRef): Promise<unknown> {
    const chunks: Chunks = new Map();
    const wanted: string[] = [];
    for (const hash of new Set(ref.flat())) {
      const cached = this.cache?.get(hash);
      if (cached) chunks.set(hash, cached);
      else wanted.push(hash);
      this.stored.add(hash);
    }
    while (wanted.length > 0) {
      const hashes = wanted.splice(0, FETCH_BATCH_SIZE);
      for (const [i, chunk] of (await this.redis.hmgetBuffer(this.key, ...hashes)).entries()) {
        if (!chunk || hashOf(chunk) !== hashes[i]) throw new DataLostError('a piece is missing or damaged');
        chunks.set(hashes[i], chunk);
        // Cache a copy, since the chunk may be a view that keeps the client's whole read buffer alive.
        this.cache?.add(hashes[i], Buffer.from(chunk));
      }
    }
    return unpack(ref, chunks);
  }

  /** Deletes every chunk that this store has written or read, except those that `refs` list. */
  async keepOnly(refs: readonly BlobRef[]): Promise<void> {
    const kept = new Set(refs.flat(2));
    const unused = [...this.stored].filter((hash) => !kept.has(hash));
    for (const hash of unused) this.stored.delete(hash);
    while (unused.length > 0) await this.redis.hdel(this.key, ...unused.splice(0, 1000));
  }
}
