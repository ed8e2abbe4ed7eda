import { createRequire } from 'node:module';
import type { KernelBackend } from '@tensorflow/tfjs-core';
import { messageOf } from '../../core/text.js';

/** A TF.js backend on a GPU. It is never made the current one, so the user's own TF.js code is left as it was. */
export interface Backend {
  /** What its kernels are registered under. */
  readonly kernels: string;
  readonly instance: KernelBackend;
  readonly description: string;
  /** False where a CPU stands in for the GPU. */
  readonly isHardware: boolean;
  /** Rejects if work that was queued since the last call has failed. */
  check(): Promise<void>;
  /** Hands back the memory that is pooled for reuse. */
  trim(): void;
}

export const require = createRequire(import.meta.url);

/** Loads optional packages, and says how to get them if that fails. */
export async function loadPeers<T>(device: string, packages: string, load: () => T | Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    const missing = /MODULE_NOT_FOUND/.test(String((cause as NodeJS.ErrnoException).code));
    const reason = missing ? 'is not installed' : `can't be loaded (${messageOf(cause).split('\n')[0].trim()})`;
    throw new Error(`device '${device}' needs a package that ${reason}. Run: npm install ${packages}`, { cause });
  }
}
