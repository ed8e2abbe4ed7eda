import { totalmem } from 'node:os';

/** The bytes of memory that this process may use: the machine's, or its container's limit if that is lower. */
export function memoryLimit(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}

/** Whether this machine has a process with that id, another user's included. */
export function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
