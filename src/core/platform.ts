// Small things that every platform has, and that Node does better than the web's standard interfaces.
import { Service } from './service.js';

export interface Platform {
  /** Resolves once timers, signals and messages have had their turn. */
  nextTurn(): Promise<void>;
  /** How many threads can run at once. */
  cores(): number;
  /** Lets any number of listeners wait on a signal, without a warning of a leak. */
  allowManyListeners(signal: AbortSignal): void;
}

export const platform = new Service<Platform>('The platform', {
  nextTurn: () => new Promise((resolve) => setTimeout(resolve)),
  cores: () => 1,
  allowManyListeners() {},
});

export interface Hash {
  update(data: string | Uint8Array | Float32Array): Hash;
  digest(encoding: 'hex'): string;
}

/** Starts a SHA-256 hash. */
export const sha256 = new Service<() => Hash>('Hashing');
