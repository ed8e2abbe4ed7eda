// Small things that every platform has, and that Node does better than the web's standard interfaces.
import { Service } from './service.js';

export interface Platform {
  /** Resolves once timers, signals and messages have had their turn. */
  nextTurn(): Promise<void>;
  /** How many threads can run at once. */
  cores(): number;
  /** Lets any number of listeners wait on a signal, without a warning of a leak. */
  allowManyListeners(signal: AbortSignal): void;
  /** The bytes of memory that this process may use. Infinity where that is unknown. */
  memoryLimit(): number;
  /** Calls back if the process is about to end, by itself or by `exit`. Returns a function that cancels that. */
  beforeEnd(callback: (cause: 'idle' | 'exit') => void): () => void;
  /** The path that a `file:` URL names. Where there are no paths, the URL as text. */
  pathOf(fileUrl: string | URL): string;
  /** Copies between two long arrays of equal length, either of which may be on shared memory. */
  copyBytes(target: Uint8Array, source: Uint8Array): void;
  /** Whether two long arrays hold the same bytes. */
  sameBytes(a: Uint8Array, b: Uint8Array): boolean;
}

export const platform = new Service<Platform>('The platform', {
  nextTurn: () => new Promise((resolve) => setTimeout(resolve)),
  cores: () => 1,
  allowManyListeners() {},
  memoryLimit: () => Infinity,
  beforeEnd: () => () => {},
  pathOf: String,
  copyBytes: (target, source) => target.set(source),
  sameBytes: (a, b) => a.length === b.length && a.every((byte, i) => byte === b[i]),
});

export interface Hash {
  update(data: string | Uint8Array | Float32Array): Hash;
  digest(encoding: 'hex'): string;
}

/** Starts a SHA-256 hash. */
export const sha256 = new Service<() => Hash>('Hashing');
