import type { KernelBackend } from '@tensorflow/tfjs-core';

/** A TF.js backend on a GPU. It is never made the current one, so the user's own TF.js code is left as it was. */
export interface Backend {
  /** The backend name under which its TF.js kernels are registered. */
  readonly kernels: string;
  readonly instance: KernelBackend;
  readonly description: string;
  /** False where a CPU stands in for the GPU. */
  readonly isHardware: boolean;
  /** Rejects if work that was queued since the last call has failed. */
  check(): Promise<void>;
  /** Frees the memory that the backend has pooled for reuse. */
  trim(): void;
}
