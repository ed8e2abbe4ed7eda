import type { Redis } from 'ioredis';
import { answersOf } from './connection.js';
import { hashOf, type Parcel, PIECE_BYTES, type Pieces, pack, unpack } from './parcel.js';
import { LEASE_SECONDS } from './protocol.js';

/** Where values wait for another machine. */
export interface Shelf {
  put(value: unknown): Promise<Parcel>;
  get(parcel: Parcel): Promise<unknown>;
}

/** Redis no longer has something that was stored in it. */
export class Lost extends Error {}

/** The pieces that were used last, up to a number of bytes. */
export class PieceCache {
  private readonly pieces: Pieces = new Map();
  private bytes = 0;

  constructor(private readonly limit: number) {}

  get(hash: string): Buffer | undefined {
    const piece = this.pieces.get(hash);
    if (piece) this.add(hash, piece);
    return piece;
  }

  add(hash: string, piece: Buffer): void {
    if (!this.pieces.delete(hash)) this.bytes += piece.length;
    this.pieces.set(hash, piece);
    for (const [oldest, { length }] of this.pieces) {
      if (this.bytes <= this.limit) return;
      this.pieces.delete(oldest);
      this.bytes -= length;
    }
  }
}

/** Pieces asked for in one go. Redis holds a whole answer in memory until it has been read. */
const FETCHED_TOGETHER = 16;

/** A run's pieces, in one Redis hash that expires unless the coordinator renews it. */
export class RedisShelf implements Shelf {
  /** The pieces that are known to be in Redis, and so are not sent again. */
  private readonly stored = new Set<string>();

  constructor(
    private readonly redis: Redis,
    private readonly key: string,
    private readonly cache?: PieceCache,
  ) {}

  async put(value: unknown): Promise<Parcel> {
    const { parcel, pieces } = pack(value);
    const batch: Pieces = new Map();
    let bytes = 0;
    const flush = async (): Promise<void> => {
      // Before Redis answers, since whatever is sent later on this connection arrives later too.
      for (const hash of batch.keys()) this.stored.add(hash);
      await answersOf(this.redis.multi().hset(this.key, batch).expire(this.key, LEASE_SECONDS));
      batch.clear();
      bytes = 0;
    };
    for (const [hash, piece] of pieces) {
      this.cache?.add(hash, piece);
      if (this.stored.has(hash)) continue;
      batch.set(hash, piece);
      bytes += piece.length;
      if (bytes >= PIECE_BYTES) await flush();
    }
    if (batch.size > 0) await flush();
    return parcel;
  }

  async get(parcel: Parcel): Promise<unknown> {
    const pieces: Pieces = new Map();
    const wanted: string[] = [];
    for (const hash of new Set(parcel.flat())) {
      const cached = this.cache?.get(hash);
      if (cached) pieces.set(hash, cached);
      else wanted.push(hash);
      this.stored.add(hash);
    }
    while (wanted.length > 0) {
      const hashes = wanted.splice(0, FETCHED_TOGETHER);
      for (const [i, piece] of (await this.redis.hmgetBuffer(this.key, ...hashes)).entries()) {
        if (!piece || hashOf(piece) !== hashes[i]) throw new Lost('a piece is missing or damaged');
        pieces.set(hashes[i], piece);
        // A copy, as the piece may be a view that keeps all of the client's read buffer alive.
        this.cache?.add(hashes[i], Buffer.from(piece));
      }
    }
    return unpack(parcel, pieces);
  }

  /** Deletes every piece that this shelf has put or got, except those of the given parcels. */
  async keepOnly(parcels: readonly Parcel[]): Promise<void> {
    const kept = new Set(parcels.flat(2));
    const unused = [...this.stored].filter((hash) => !kept.has(hash));
    for (const hash of unused) this.stored.delete(hash);
    while (unused.length > 0) await this.redis.hdel(this.key, ...unused.splice(0, 1000));
  }
}
