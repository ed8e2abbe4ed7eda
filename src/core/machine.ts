import { platform } from './platform.js';

/** The bytes of memory that this process may use: the machine's, or its container's limit if that is lower. */
export function memoryLimit(): number {
  return platform.get().memoryLimit();
}
